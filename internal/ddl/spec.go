package ddl

import (
	"context"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/filter"
)

// A spec is the terms of a PARTITION clause, all of which must hold.
type spec []term

type term struct{ key, operator, value string }

const equals = "="

// operators has the longer ones first. A test takes the sign of a comparison.
var operators = []struct {
	symbols string
	holds   func(sign int) bool
}{
	{equals, nil},
	{"< =", func(sign int) bool { return sign <= 0 }},
	{"> =", func(sign int) bool { return sign >= 0 }},
	{"< >", func(sign int) bool { return sign != 0 }},
	{"! =", func(sign int) bool { return sign != 0 }},
	{"<", func(sign int) bool { return sign < 0 }},
	{">", func(sign int) bool { return sign > 0 }},
}

func (s spec) String() string {
	return joined(s, ", ", func(t term) string { return t.key + strings.ReplaceAll(t.operator, " ", "") + t.value })
}

// spec reads a clause that gives values.
func (p *parser) spec() spec {
	return p.terms(func() string { p.expect(equals); return equals })
}

// coveringSpec reads a clause that may also compare.
func (p *parser) coveringSpec() spec {
	return p.terms(func() string {
		for _, operator := range operators {
			if p.accept(operator.symbols) {
				return operator.symbols
			}
		}
		p.expected("=, <>, <, <=, > or >=")
		return ""
	})
}

func (p *parser) terms(operator func() string) spec {
	p.expect("PARTITION")
	return parenthesized(p, func() term { return term{p.name(), operator(), p.partitionValue()} })
}

// optionalSpec returns nil if no PARTITION comes next.
func (p *parser) optionalSpec() spec {
	if p.at("PARTITION") {
		return p.spec()
	}
	return nil
}

func (p *parser) partitionValue() string {
	start := p.token.start
	switch {
	case p.accept("NULL"):
		return catalog.DefaultPartition
	case p.at("TRUE"), p.at("FALSE"):
		return strings.ToLower(p.next().text)
	case p.acceptAny("DATE", "TIMESTAMP"), p.token.kind == literal:
		value := p.text()
		if value == "" {
			p.failAt(start, "a partition value cannot be empty")
		}
		return value
	}
	var sign string
	if p.accept("-") {
		sign = "-"
	}
	value := sign + p.digits()
	if p.accept(".") {
		value += "." + p.digits()
	}
	return value
}

func (p *parser) digits() string {
	if p.token.kind != word || strings.Trim(p.token.text, "0123456789") != "" {
		p.expected("a string in quotes or a number")
	}
	return p.next().text
}

// values puts the values that the spec gives in the order of the table's keys, with "" for the other keys.
func (s spec) values(table *catalog.Table) ([]string, error) {
	if len(table.PartitionKeys) == 0 {
		return nil, catalog.Errorf(catalog.ErrInvalidOperation, "table %s is not partitioned", table.TableName())
	}
	values := make([]string, len(table.PartitionKeys))
	for _, term := range s {
		switch i := columnIndex(table.PartitionKeys, term.key); {
		case i < 0:
			return nil, catalog.Errorf(catalog.ErrInvalidInput, "%s is not a partition key of %s", term.key, table.TableName())
		case term.operator != equals:
		case values[i] != "":
			return nil, catalog.Errorf(catalog.ErrInvalidInput, "the partition key %s is given twice", term.key)
		default:
			values[i] = term.value
		}
	}
	return values, nil
}

func (s spec) allValues(table *catalog.Table) ([]string, error) {
	values, err := s.values(table)
	if i := slices.Index(values, ""); i >= 0 {
		return nil, catalog.Errorf(catalog.ErrInvalidInput, "the partition key %s needs a value", table.PartitionKeys[i].Name)
	}
	return values, err
}

// comparison returns the test of a term other than an equality. It compares in the key's type, and as in
// SQL the null partition passes none.
func (t term) comparison(table *catalog.Table) (func(values []string) bool, error) {
	at := columnIndex(table.PartitionKeys, t.key)
	key := table.PartitionKeys[at]
	typ := filter.TypeOf(key.Type)
	bound, ok := typ.SortKey(t.value)
	if !ok || t.value == catalog.DefaultPartition {
		return nil, catalog.Errorf(catalog.ErrInvalidInput, "the partition key %s of type %s cannot be compared with %.40q", key.Name, key.Type, t.value)
	}
	var holds func(int) bool
	for _, operator := range operators {
		if operator.symbols == t.operator {
			holds = operator.holds
		}
	}
	return func(values []string) bool {
		value, ok := typ.SortKey(values[at])
		return ok && values[at] != catalog.DefaultPartition && holds(strings.Compare(value, bound))
	}, nil
}

// maxSelectorSteps bounds the partitions that one statement looks at, counting each once for each term.
const maxSelectorSteps = 50_000_000

// A selector finds the partitions that specs cover, and lists the table at most once for all of them.
type selector struct {
	session *Session
	table   *catalog.Table

	// all is nil until the table is listed. byValue has the same partitions, for each key.
	all     []*listedPartition
	byValue []map[string][]*listedPartition
	steps   int
}

type listedPartition struct {
	name   string
	values []string
}

// names is exact if the spec gives every key a value. That partition is not looked up, so it may not exist.
func (s *selector) names(ctx context.Context, covering spec) (names []string, exact bool, err error) {
	wanted, err := covering.values(s.table)
	switch {
	case err != nil:
		return nil, false, err
	case len(covering) == 0:
		names, err = s.session.Catalog.PartitionNames(ctx, s.table.TableName())
		return names, false, err
	case len(covering) == len(wanted) && !slices.Contains(wanted, ""):
		return []string{catalog.PartitionName(s.table.PartitionKeys, wanted)}, true, nil
	}
	if err := s.list(ctx); err != nil {
		return nil, false, err
	}
	candidates := s.all
	var tests []func([]string) bool
	for _, term := range covering {
		at := columnIndex(s.table.PartitionKeys, term.key)
		test := func(values []string) bool { return values[at] == term.value }
		if term.operator != equals {
			if test, err = term.comparison(s.table); err != nil {
				return nil, false, err
			}
		} else if fewer := s.byValue[at][term.value]; len(fewer) < len(candidates) {
			candidates = fewer
		}
		tests = append(tests, test)
	}
	if s.steps += len(candidates) * len(tests); s.steps > maxSelectorSteps {
		return nil, false, catalog.Errorf(catalog.ErrInvalidInput, "the statement has too many comparisons for a table of %d partitions; split it", len(s.all))
	}
	for _, p := range candidates {
		if !slices.ContainsFunc(tests, func(test func([]string) bool) bool { return !test(p.values) }) {
			names = append(names, p.name)
		}
	}
	return names, false, nil
}

func (s *selector) list(ctx context.Context) error {
	if s.all != nil {
		return nil
	}
	names, err := s.session.Catalog.PartitionNames(ctx, s.table.TableName())
	s.all = make([]*listedPartition, 0, len(names))
	for range s.table.PartitionKeys {
		s.byValue = append(s.byValue, map[string][]*listedPartition{})
	}
	for _, name := range names {
		if _, values, err := catalog.ParsePartitionName(name); err == nil && len(values) == len(s.byValue) {
			p := &listedPartition{name, values}
			s.all = append(s.all, p)
			for i, value := range values {
				s.byValue[i][value] = append(s.byValue[i][value], p)
			}
		}
	}
	return err
}
