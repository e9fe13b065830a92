package store

import (
	"slices"
	"strconv"
	"strings"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/filter"
)

// indexedKeys is how many of a table's partition keys have a column and an index of their own.
const indexedKeys = 4

// indexOrder lists the keys of each index, as the schema has them.
var indexOrder = [indexedKeys][]int{{0, 1, 2, 3}, {1, 0, 2}, {2, 0, 1}, {3, 0, 1}}

// Selection picks partitions of a table. The zero Selection picks all.
type Selection struct {
	needsKeys bool
	// words describe the selection in an error. If it has a kind, the two are all there is to it.
	kind  string
	words []string
	// write adds all from FROM on, so that the rows of p come in order of name.
	write func(q *query, table string, keys []catalog.Column) error
}

func (s Selection) from(q *query, table string, keys []catalog.Column) error {
	if s.write == nil {
		q.add(" FROM partitions p WHERE table_id = ", table, " ORDER BY name")
		return nil
	}
	return s.write(q, table, keys)
}

func (s Selection) question(table catalog.TableName, asks string, limit int) question {
	if s.write == nil {
		s.kind = "all"
	}
	return question{Owner: table, Asks: asks, Picks: s.kind, Words: s.words, Limit: int64(limit)}
}

// NotFound returns the error for a selection that should have picked a partition of the table.
func (s Selection) NotFound(table catalog.TableName) error {
	return catalog.Errorf(catalog.ErrNotFound, "partition %.200q of %s does not exist", s.words, table)
}

// Named picks the partitions with exactly these names.
func Named(names []string) Selection {
	return Selection{kind: "names", words: names, write: func(q *query, table string, _ []catalog.Column) error {
		names := slices.Compact(slices.Sorted(slices.Values(names)))
		// OFFSET 0 keeps this one index probe a name, whatever the statistics say, and so in order.
		q.add(" FROM unnest(", q.arg(names), "::text[]) n, LATERAL (SELECT ctid, * FROM partitions WHERE table_id = ", table, " AND name = n OFFSET 0) p")
		// New partitions mostly lie beyond all others, which one probe shows.
		if len(names) >= minListLength {
			q.add(" WHERE EXISTS (SELECT FROM partitions WHERE table_id = ", table,
				" AND name BETWEEN ", q.arg(names[0]), " AND ", q.arg(names[len(names)-1]), ")")
		}
		return nil
	}}
}

// WithValues picks the one partition that has these values.
func WithValues(values []string) Selection {
	return single(values, func([]catalog.Column) ([]string, error) { return values, nil })
}

// WithName picks the one partition that a name stands for, in whatever order it gives the keys.
func WithName(name string) Selection {
	return single([]string{name}, func(keys []catalog.Column) ([]string, error) { return catalog.PartitionValues(keys, name) })
}

func single(words []string, valuesFor func([]catalog.Column) ([]string, error)) Selection {
	return Selection{needsKeys: true, words: words, write: func(q *query, table string, keys []catalog.Column) error {
		values, err := valuesFor(keys)
		if err == nil {
			err = catalog.CheckPartitionValues(keys, values)
		}
		if err == nil {
			q.add(" FROM partitions p WHERE table_id = ", table, " AND name = ", q.arg(catalog.PartitionName(keys, values)))
		}
		return err
	}}
}

// Matching picks by a partial specification: values for the first keys, where "" matches anything.
// They compare as text, whatever the key's type.
func Matching(spec []string) Selection {
	return Selection{needsKeys: true, kind: "spec", words: spec, write: func(q *query, table string, keys []catalog.Column) error {
		if len(spec) == 0 || len(spec) > len(keys) {
			return catalog.Errorf(catalog.ErrMeta, "Incorrect number of partition values. numPartKeys=%d, part_val=%d", len(keys), len(spec))
		}
		leading := slices.Index(append(slices.Clone(spec), ""), "")
		q.add(" FROM partitions p WHERE ")
		order := "name"
		if key, sortKey := firstIndexed(keys, spec, leading); key >= 0 {
			q.useIndex(table, key)
			q.add(" AND ", keyColumn(key), " = ", q.arg([]byte(sortKey)))
			order = sortedApart
		} else {
			q.add("table_id = ", table)
		}
		if prefix := catalog.PartitionName(keys[:leading], spec); leading == len(keys) {
			q.add(" AND name = ", q.arg(prefix))
		} else if leading > 0 {
			q.add(" AND name > ", q.arg(prefix+"/"), " AND name < ", q.arg(prefix+"0")) // 0 follows /
		}
		for i := leading; i < len(spec); i++ {
			if spec[i] != "" {
				q.add(" AND split_part(name, '/', ", strconv.Itoa(i+1), ") = ", q.arg(catalog.PartitionName(keys[i:i+1], spec[i:])))
			}
		}
		q.add(" ORDER BY ", order)
		return nil
	}}
}

// firstIndexed finds a value to look up in a key's index, unless leading values make a range of names.
func firstIndexed(keys []catalog.Column, spec []string, leading int) (int, string) {
	for i := 0; leading == 0 && i < min(len(spec), indexedKeys); i++ {
		// The default partition's name stands for two different values.
		if sortKey, ok := filter.TypeOf(keys[i].Type).SortKey(spec[i]); ok && spec[i] != "" && spec[i] != catalog.DefaultPartition {
			return i, sortKey
		}
	}
	return -1, ""
}

// sortedApart is the name in a form that keeps PostgreSQL from walking the primary key for its order.
const sortedApart = "(name || '')"

func (q *query) useIndex(table string, key int) {
	q.add("-table_id = -", table, " AND table_id <> -", strconv.Itoa(key+1))
}

func keyColumn(key int) string {
	if key < indexedKeys {
		return "k" + strconv.Itoa(key+1)
	}
	return "convert_to(more_keys ->> " + strconv.Itoa(key-indexedKeys) + ", 'UTF8')"
}

// Filtered picks the partitions that match a filter.
func Filtered(text string) Selection {
	selection := parsed(text, func() (*filter.Expr, error) { return filter.Parse(text) })
	selection.kind = "filter"
	return selection
}

// ByExpression picks the partitions that match what [filter.ParseExpression] reads.
func ByExpression(data []byte) Selection {
	return parsed("matching the expression", func() (*filter.Expr, error) { return filter.ParseExpression(data) })
}

// parsed parses anew for each set of keys, since binding changes a filter.
func parsed(description string, parse func() (*filter.Expr, error)) Selection {
	return Selection{needsKeys: true, words: []string{description}, write: func(q *query, table string, keys []catalog.Column) error {
		expr, err := parse()
		if err != nil {
			return err
		}
		if expr == nil {
			return Selection{}.from(q, table, keys)
		}
		if err := expr.Bind(keys); err != nil {
			return err
		}
		q.filtered(table, expr)
		return nil
	}}
}

// filtered walks the best index over the ranges that the filter allows, and checks the rest row by row.
func (q *query) filtered(table string, expr *filter.Expr) {
	key, ranges := bestIndex(expr)
	column := keyColumn(max(key, 0))
	switch {
	case key < 0:
		q.add(" FROM partitions p WHERE table_id = ", table, " AND ")
		q.condition(expr)
		q.add(" ORDER BY name")
		return
	case len(ranges) == 1:
		q.add(" FROM partitions p WHERE ", column)
		if r := ranges[0]; r.Point() {
			q.add(" = ", q.arg([]byte(r.Low)))
		} else {
			q.add(" >= ", q.arg([]byte(r.Low)), " AND ", column, " < ", q.arg([]byte(r.High)))
		}
	default:
		lows, highs := make([][]byte, len(ranges)), make([][]byte, len(ranges))
		for i, r := range ranges {
			lows[i], highs[i] = []byte(r.Low), []byte(r.High)
		}
		if allPoints(ranges) {
			q.add(" FROM unnest(", q.arg(lows), "::bytea[]) low, LATERAL (SELECT ctid, * FROM partitions WHERE ", column, " = low")
		} else {
			q.add(" FROM unnest(", q.arg(lows), "::bytea[], ", q.arg(highs), "::bytea[]) r (low, high),",
				" LATERAL (SELECT ctid, * FROM partitions WHERE ", column, " >= low AND ", column, " < high")
		}
	}
	q.add(" AND ")
	q.useIndex(table, key)
	rest := slices.DeleteFunc(slices.Clone(expr.Conjuncts()), func(e *filter.Expr) bool { return e.Exact(key) })
	if len(rest) > 0 {
		q.add(" AND ")
		q.condition(&filter.Expr{Op: filter.And, Terms: rest})
	}
	if len(ranges) != 1 {
		q.add(" OFFSET 0) p")
	}
	q.add(" ORDER BY ", sortedApart)
}

func allPoints(ranges []filter.Range) bool {
	return !slices.ContainsFunc(ranges, func(r filter.Range) bool { return !r.Point() })
}

// bestIndex returns the key whose index the filter narrows most, or -1. An index narrows by its leading
// keys that have single values, and by the first that has a range.
func bestIndex(expr *filter.Expr) (best int, ranges []filter.Range) {
	const open, bounded, points = 1, 2, 4
	var byKey [indexedKeys][]filter.Range
	var narrowing [indexedKeys]int
	for key := range indexedKeys {
		var limited bool
		switch byKey[key], limited = expr.Ranges(key); {
		case !limited:
		case allPoints(byKey[key]):
			narrowing[key] = points
		case byKey[key][0].Bounded() && byKey[key][len(byKey[key])-1].Bounded():
			narrowing[key] = bounded
		default:
			narrowing[key] = open
		}
	}
	best, bestScore := -1, 0
	for index, keys := range indexOrder {
		score := 0
		for _, key := range keys {
			if score += narrowing[key]; narrowing[key] != points {
				break
			}
		}
		if score > bestScore {
			best, bestScore, ranges = index, score, byKey[index]
		}
	}
	return best, ranges
}

// minListLength is the least number of like terms that are worth a hash table.
const minListLength = 8

// condition writes a bound filter. Runs of = under "or" and of <> under "and" become lists.
func (q *query) condition(e *filter.Expr) {
	switch {
	case e.Op == filter.Like:
		q.add("convert_from(", keyColumn(e.Index), ", 'UTF8') LIKE ", q.arg(filterPattern.Replace(e.Value)))
		return
	case e.Op == filter.Null:
		q.add(keyColumn(e.Index), " IS NULL")
		return
	case e.Terms == nil:
		q.add(keyColumn(e.Index), operators[e.Op], q.arg([]byte(e.Value)))
		return
	}
	var shapes []string
	byShape := map[string][]*filter.Expr{}
	for _, term := range e.Terms {
		shape := listShape(e.Op, term)
		if byShape[shape] == nil {
			shapes = append(shapes, shape)
		}
		byShape[shape] = append(byShape[shape], term)
	}
	separator := "("
	for _, shape := range shapes {
		terms := byShape[shape]
		if shape != "" && len(terms) >= minListLength {
			q.add(separator)
			q.list(shape, terms, e.Op == filter.And)
			separator = operators[e.Op]
			continue
		}
		for _, term := range terms {
			q.add(separator)
			q.condition(term)
			separator = operators[e.Op]
		}
	}
	q.add(")")
}

// listShape returns the columns of a term that could be one entry of a list, or else "".
func listShape(parent filter.Op, term *filter.Expr) string {
	if parent == filter.And {
		if term.Op == filter.NotEqual {
			return keyColumn(term.Index)
		}
		return ""
	}
	var columns []string
	for _, c := range term.Conjuncts() {
		if c.Op != filter.Equal || len(columns) == 16 {
			return ""
		}
		columns = append(columns, keyColumn(c.Index))
	}
	return strings.Join(columns, ", ")
}

// list's IS TRUE makes PostgreSQL hash the values once, where it might otherwise join them anew for each row.
func (q *query) list(columns string, terms []*filter.Expr, negated bool) {
	arrays := make([]string, len(terms[0].Conjuncts()))
	for i := range arrays {
		values := make([][]byte, len(terms))
		for j, term := range terms {
			values[j] = []byte(term.Conjuncts()[i].Value)
		}
		arrays[i] = q.arg(values) + "::bytea[]"
	}
	in := ") IN"
	if negated {
		in = ") NOT IN"
	}
	q.add("((", columns, in, " (SELECT * FROM unnest(", strings.Join(arrays, ", "), "))) IS TRUE")
}
