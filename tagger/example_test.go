package tagger_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"strings"

	"github.com/ebfg/ebfg/format/column"
	"github.com/ebfg/ebfg/tagger"
)

const addresses = `12 B-number
Elm B-street
Street I-street
Oakley B-city

7 B-number
Mill B-street
Road I-street
Port B-city
Ashby I-city
`

func Example() {
	ctx, file := context.Background(), strings.NewReader(addresses)

	model, _, err := tagger.Train(ctx, column.Layout{}.Read(file), tagger.Options{})
	if err != nil {
		log.Fatal(err)
	}
	labels, err := model.Tag(tagger.Words("90", "Oak", "Road", "Ashley"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(labels)
	// Output: [B-number B-street I-street B-city]
}

func addressModel() *tagger.Model {
	model, _, err := tagger.Train(context.Background(), column.Layout{}.Read(strings.NewReader(addresses)), tagger.Options{L2: new(0.01)})
	if err != nil {
		log.Fatal(err)
	}
	return model
}

func ExampleModel_Lattice() {
	model := addressModel()

	s := tagger.Words("3", "Port", "Road", "Oakley")
	s.Allowed = [][]string{nil, {"B-street"}, nil, nil}
	lattice, err := model.Lattice(s)
	if err != nil {
		log.Fatal(err)
	}
	best, _ := lattice.Viterbi()
	for _, span := range tagger.Spans(best.Labels) {
		p, _ := lattice.Confidence(best.Labels, span)
		fmt.Printf("%s %v %.1f\n", span.Type, s.Rows[span.Start:span.End], p)
	}
	// Output:
	// number [[3]] 0.9
	// street [[Port] [Road]] 1.0
	// city [[Oakley]] 1.0
}

func ExampleTrain_attributes() {
	ctx := context.Background()

	reading := func(volts float64) []tagger.Attribute {
		return []tagger.Attribute{{Name: "bias", Value: 1}, {Name: "volts", Value: volts}}
	}
	data := []tagger.Sequence{{
		Attributes: [][]tagger.Attribute{reading(0.1), reading(0.3), reading(4.8), reading(5.1)},
		Labels:     []string{"off", "off", "on", "on"},
	}}
	model, _, err := tagger.Train(ctx, tagger.All(data), tagger.Options{L2: new(0.1), AllPairs: true})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Tag(tagger.Sequence{Attributes: [][]tagger.Attribute{reading(4.5), reading(0)}}))
	// Output: [on off] <nil>
}

func ExampleLoad() {
	var file bytes.Buffer
	if err := addressModel().Save(&file); err != nil {
		log.Fatal(err)
	}
	embedded := file.Bytes() // as //go:embed would give it

	model, err := tagger.Load(bytes.NewReader(embedded))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(model.Labels())
	// Output: [B-number B-street I-street B-city I-city]
}
