package input

import "strings"

// habit is what the unambiguous values of a column show about how it is spelled.
type habit struct {
	orders DateOrder
	marks  DecimalMark
}

// habits has the habit of each column of one source, by its path. 31/01/2027 anywhere in a column
// settles its 03/04/2027, but says nothing of another file.
type habits map[string]habit

// dateOrder returns 0 if the column does not tell.
func (h habits) dateOrder(path string) DateOrder { return h[path].orders % eitherOrder }

// decimalMark returns the mark with which to read an ambiguous text, or 0 if the file does not tell.
func (h habits) decimalMark(path, text string, semicolons bool) DecimalMark {
	marks := h[path].marks
	if marks == 0 {
		for _, other := range h {
			marks |= other.marks
		}
	}
	switch {
	case !semicolons && !strings.Contains(text, ","), marks == DecimalPoint:
		return DecimalPoint
	case semicolons && marks == DecimalComma:
		return DecimalComma
	default:
		return 0
	}
}

// habits returns those of the source. They are asked for only when needed, since they take a
// pass of their own unless Infer has made it. A stream has none.
func (p *parser) habits() (habits, error) {
	s := p.source
	s.surveyed.Do(func() {
		if s.isStream() {
			return
		}
		table := newTableGuess(&s.in.options)
		for result, err := range pipeline(p.ctx, []*source{s}, pass{columns: p.columns, isAside: true}, s.in.observer()) {
			if err == nil && !result.isEnd {
				err = table.mergeTable(result.seen)
			}
			if s.survey = err; err != nil {
				return
			}
		}
		s.habits = table.habits()
	})
	return s.habits, s.survey
}
