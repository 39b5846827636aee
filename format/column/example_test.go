package column_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/ebfg/ebfg/format/column"
)

func ExampleLayout_Read() {
	text := "He PRP B-NP\nruns VBZ B-VP\n\nStop VB B-VP\n"
	for s, err := range (column.Layout{}).Read(strings.NewReader(text)) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(s.Line, s.Rows, s.Labels)
	}
	// Output:
	// 1 [[He PRP] [runs VBZ]] [B-NP B-VP]
	// 4 [[Stop VB]] [B-VP]
}
