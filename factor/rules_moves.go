package factor

// Track implements [Mover]. A move takes constant time, and a row as long as it is.
func (r Rule) Track(sizes []int) Tracker {
	t := &ruleTracker{rule: r, values: make([]int, len(sizes))}
	if r.kind == distinctRule {
		width := 0
		for _, size := range sizes {
			width = max(width, size)
		}
		t.holders = make([]int32, width)
	}
	t.Reset(t.values)
	return t
}

type ruleTracker struct {
	rule    Rule
	values  []int
	total   int64   // the count or, for an all-different, the equal pairs
	holders []int32 // of each value, for an all-different
}

// added returns what one more variable with the value would add to the total.
func (t *ruleTracker) added(value int) int64 {
	if t.holders != nil {
		return int64(t.holders[value])
	}
	return int64(t.rule.counts(value))
}

func (t *ruleTracker) enter(value int) {
	if t.total += t.added(value); t.holders != nil {
		t.holders[value]++
	}
}

func (t *ruleTracker) leave(value int) {
	if t.holders != nil {
		t.holders[value]--
	}
	t.total -= t.added(value)
}

func (t *ruleTracker) Reset(values []int) {
	copy(t.values, values)
	clear(t.holders)
	t.total = 0
	for _, value := range t.values {
		t.enter(value)
	}
}

func (t *ruleTracker) Move(position, value int) {
	t.leave(t.values[position])
	t.values[position] = value
	t.enter(value)
}

func (t *ruleTracker) Row(energy, violation []float64, position int) {
	t.leave(t.values[position])
	for value := range energy {
		total := t.total + t.added(value)
		violations := float64(total)
		if t.holders == nil {
			violations = t.rule.miscount(int(total))
		}
		if t.rule.cost == inf {
			energy[value], violation[value] = 0, violations
		} else {
			energy[value], violation[value] = t.rule.price(violations), 0
		}
	}
	t.enter(t.values[position])
}
