// Package neural lets differentiable modules supply a model's energies.
package neural
