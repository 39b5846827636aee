// Package fst reads and writes a [lattice.Graph] in OpenFst's text format, that of
// fstcompile and fstprint.
//
// Each line is an arc, "from to in out [energy]", or a final node, "node [energy]".
// The first node named is the start. Weights of the tropical and log semirings are
// both energies; a missing one is 0, and "Infinity" forbids.
//
// OpenFst keeps the number 0 for ε, so a file's label n is the graph's n−1, and its 0
// is [lattice.Epsilon]. With [Symbols], labels are written as names.
package fst
