package fst_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/ebfg/ebfg/format/fst"
)

func Example() {
	words, err := fst.NewSymbols("red", "read", "books")
	if err != nil {
		log.Fatal(err)
	}
	dialect := fst.Dialect{Acceptor: true, In: words}
	g, err := fst.Read(strings.NewReader("0 1 red 2.5\n0 1 read 0.5\n1 2 books\n2\n"), dialect)
	if err != nil {
		log.Fatal(err)
	}
	pruned, err := g.Prune(context.Background(), 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(fst.Write(os.Stdout, pruned, dialect))
	// Output:
	// 0	1	read	0.5
	// 1	2	books
	// 2
	// <nil>
}
