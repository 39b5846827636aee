// Package uai reads and writes the files of the UAI inference competitions.
//
// A model lists its variables' sizes, its factors' scopes, and then one table of
// potentials for each factor, the last variable of the scope changing fastest:
//
//	MARKOV
//	2
//	2 3
//	1
//	2 0 1
//	6  1 2 6  4 5 3
//
// An entry p becomes the energy −ln p, so 0 forbids. BAYES models read the same
// way, and their rows are not renormalised. A .LG file holds ln p in place of p;
// nothing in it says so, and it has its own [ReadLog] and [WriteLog].
//
// Evidence and the PR, MAR and MPE answers are separate files. Every error in a
// file's text starts with its line and column.
package uai
