// Package learn fits the weights of energy-based models to labelled examples.
//
// A model and its examples make a [Problem], and [Fit] minimises one [Loss] of it
// with one [Optimizer]. Models, losses and optimisers are chosen apart:
//
//	model, err := learn.NewChain(ctx, learn.ChainSpec{Labels: 3, Attributes: 1000}, data)
//	report, err := model.Fit(ctx, data, learn.Options{Loss: learn.CRF, L2: 1})
//	labels, err := model.Predict(ctx, unseen)
//
// Weights are energies: the lower, the more likely.
//
// # Models
//
//   - [Chain] labels sequences, and is the fastest. A [Scorer] decodes with it.
//   - [Linear] puts linear factors on any graph, a different one for each example.
//     [MultiClass], [MultiLabel] and [Pairwise] are ready-made from it.
//   - [Structured] takes outputs of any type, given their features, their cost
//     and a way to find the best.
//
// Any other differentiable model, such as a network, implements [Oracle]: the free
// energy of an example over its target and over all outputs, and the way from the
// difference of their beliefs back to the weights.
package learn
