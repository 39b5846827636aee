package tagger

import (
	"bytes"
	"context"
	"io"

	"github.com/ebfg/ebfg/format/column"
	"github.com/ebfg/ebfg/internal/input"
	"github.com/ebfg/ebfg/internal/modelfile"
	"github.com/ebfg/ebfg/learn"
)

const (
	fileKind    = "tagger"
	fileVersion = 1
)

// Save writes the whole model, template included, with a version and a checksum.
func (m *Model) Save(w io.Writer) error {
	if !m.pruned {
		m = compact(context.Background(), m.vocabulary, m.layout, m.chain)
	}
	chain, err := m.chain.MarshalBinary()
	if err != nil {
		return err
	}
	e := make(modelfile.Encoder, 0, len(chain)+len(m.states.names)+2*m.states.len())
	e.Int(int(m.layout.Format))
	e.Int(m.layout.Inputs)
	e.String(m.layout.Label)
	if e.Bool(m.template != nil); m.template != nil {
		e.String(m.template.text)
	}
	e.Strings(m.labels)
	m.states.save(&e)
	m.edges.save(&e)
	e.Bytes(chain)
	return modelfile.Write(w, fileKind, fileVersion, e)
}

// SaveFile replaces the file at path with the model, or leaves it as it was.
func (m *Model) SaveFile(path string) error { return input.WriteFile(path, m.Save) }

// Load reads what [Model.Save] wrote, gzipped or not. For a model in an embedded
// []byte, pass bytes.NewReader of it.
func Load(r io.Reader) (*Model, error) {
	r, err := input.Plain(r)
	if err != nil {
		return nil, err
	}
	payload, err := modelfile.Read(r, fileKind, fileVersion)
	if err != nil {
		return nil, err
	}
	return decode(payload)
}

func decode(payload []byte) (*Model, error) {
	d := modelfile.NewDecoder(payload)
	layout := column.Layout{Format: column.Format(d.Int()), Inputs: d.Int(), Label: d.String()}
	_, err := layout.LabelColumn()
	d.Check(err == nil, "layout")
	v := vocabulary{labelIDs: map[string]int32{}}
	if d.Bool() {
		v.template, err = ParseTemplate(d.String())
		d.Check(err == nil, "template")
	}
	v.labels = d.Strings()
	for id, label := range v.labels {
		v.labelIDs[label] = int32(id)
	}
	v.states, v.edges = loadDictionary(d), loadDictionary(d)
	chain := new(learn.Chain)
	d.Check(chain.UnmarshalBinary(d.Bytes()) == nil, "weights")
	spec := chain.Spec()
	d.Check(spec.Labels == len(v.labels) && spec.Labels == len(v.labelIDs), "labels")
	d.Check(spec.Attributes == v.states.len() && spec.EdgeAttributes == v.edges.len() && spec.Dense == 0, "attributes")
	if err := d.Close(); err != nil {
		return nil, err
	}
	return newModel(v, layout, chain, true), nil
}

func (d *dictionary) save(e *modelfile.Encoder) {
	e.Int32s(d.ends)
	e.Bytes(d.names)
}

func loadDictionary(from *modelfile.Decoder) *dictionary {
	ends, names := from.Int32s(), from.Bytes()
	d := newDictionary(len(ends))
	d.ends, d.names = ends, bytes.Clone(names)
	// The sums come first, so that the misses in the table can overlap.
	sums, start := make([]uint64, len(ends)), int32(0)
	for id, end := range ends {
		if end < start || int(end) > len(names) {
			from.Check(false, "names")
			return d
		}
		sums[id], start = fingerprintOf(names[start:end]).sum, end
	}
	for id, sum := range sums {
		s := d.probe(sum)
		from.Check(s.next == 0, "names")
		*s = newSlot(sum, id)
	}
	return d
}
