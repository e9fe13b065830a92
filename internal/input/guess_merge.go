package input

import (
	"fmt"
	"strings"
)

// fork returns a guess for another block, which is spared finding out what this one knows. A nil one
// forks into nil.
func (g *guess) fork() *guess {
	if g == nil {
		return nil
	}
	f := &guess{name: g.name, path: g.path, options: g.options, kinds: g.kinds, odd: g.odd, element: g.element.fork()}
	f.oddValues, f.oddBefore = g.oddValues, g.oddValues
	if len(g.fields) > 0 {
		f.byName = make(map[string]*guess, len(g.fields))
	}
	for _, field := range g.fields {
		child := field.fork()
		f.fields = append(f.fields, child)
		f.byName[child.name], f.byName[strings.ToLower(child.name)] = child, child
	}
	return f
}

// mergeTable adds what a later block has shown.
func (g *guess) mergeTable(later *guess) error {
	g.semicolons = later.semicolons
	for _, f := range later.fields {
		column := g.field(f.name)
		if column.merge(f); f.declared != nil {
			if err := column.declareType(*f.declared); err != nil {
				return err
			}
		}
	}
	if len(g.fields) > maxColumns {
		return fmt.Errorf("there are more than %d columns", maxColumns)
	}
	return nil
}

func (g *guess) merge(later *guess) {
	g.kinds |= later.kinds
	g.digits.merge(later.digits)
	g.isMarkedMissing = g.isMarkedMissing || later.isMarkedMissing
	g.oddValues = max(later.oddValues, g.oddValues+later.oddValues-later.oddBefore)
	if g.odd.text == "" {
		g.odd = later.odd
	}
	g.habit = habit{g.habit.orders | later.habit.orders, g.habit.marks | later.habit.marks}
	if g.doubt.yieldsTo(later.doubt.text) {
		g.doubt = later.doubt
	}
	g.ifPoint.merge(later.ifPoint)
	g.ifComma.merge(later.ifComma)
	if later.element != nil {
		g.elementGuess().merge(later.element)
	}
	for _, f := range later.fields {
		if field := g.member(f.name); field != nil {
			field.merge(f)
		}
	}
}
