package tagger

import "slices"

// Span is the tokens from Start up to End, not included, that make one thing of
// a type.
type Span struct {
	Type       string
	Start, End int
}

// Spans returns the spans that labels mark, as conlleval finds them. It reads
// B-, I-, E- and S-, with L- for E- and U- for S-; other labels are outside. An
// I- or E- that continues no span starts one.
func Spans(labels []string) []Span {
	var spans []Span
	var before spanLabel
	for t, name := range labels {
		label := parseLabel(name)
		if label.continues(before) {
			spans[len(spans)-1].End++
		} else if label.role != outside {
			spans = append(spans, Span{label.kind, t, t + 1})
		}
		before = label
	}
	return spans
}

type role uint8

const (
	outside role = iota
	begin
	inside
	end
	single
)

var roles = [256]role{'B': begin, 'I': inside, 'E': end, 'L': end, 'S': single, 'U': single}

// spanLabel is a label such as B-NP, taken apart.
type spanLabel struct {
	role role
	kind string
}

func parseLabel(name string) spanLabel {
	if name == "" || roles[name[0]] == outside || len(name) > 1 && name[1] != '-' {
		return spanLabel{}
	}
	return spanLabel{roles[name[0]], name[min(2, len(name)):]}
}

func (l spanLabel) open() bool      { return l.role == begin || l.role == inside }
func (l spanLabel) dependent() bool { return l.role == inside || l.role == end }

func (l spanLabel) continues(before spanLabel) bool {
	return before.open() && l.dependent() && l.kind == before.kind
}

// WellFormed returns a model that gives only well-formed spans: I- and E- follow
// B- or I- of their type and, where the model has E- labels, every span ends in
// one.
func (m *Model) WellFormed() (*Model, error) { return m.Forbid(m.illFormed()) }

func (v *vocabulary) illFormed() func(from, to string) bool {
	closed := slices.ContainsFunc(v.labels, func(name string) bool { return parseLabel(name).role == end })
	return func(from, to string) bool {
		before, label := parseLabel(from), parseLabel(to)
		return (label.dependent() || closed && before.open()) && !label.continues(before)
	}
}
