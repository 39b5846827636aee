package uai_test

import (
	"context"
	"log"
	"os"
	"strings"

	"github.com/ebfg/ebfg/factor"
	"github.com/ebfg/ebfg/format/uai"
	"github.com/ebfg/ebfg/infer"
)

func Example() {
	g, err := uai.Read(strings.NewReader("MARKOV 2  2 3  1  2 0 1  6  1 2 6  4 5 3"))
	if err != nil {
		log.Fatal(err)
	}
	allowed, err := uai.ReadEvidence(strings.NewReader("1  0 1"), g)
	if err != nil {
		log.Fatal(err)
	}
	result, err := infer.Minimize(context.Background(), g, factor.Query{Allowed: allowed})
	if err != nil {
		log.Fatal(err)
	}
	if err := uai.WriteMPE(os.Stdout, result.Assignment); err != nil {
		log.Fatal(err)
	}
	// Output:
	// MPE
	// 2 1 1
}
