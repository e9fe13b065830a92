package filter

import (
	"slices"
	"strings"
)

// top is above every sort key, since those are UTF-8.
const top = "\xff"

// Range is the sort keys from Low up to, but not including, High.
type Range struct{ Low, High string }

// Point reports whether the range holds Low alone.
func (r Range) Point() bool { return r.High == after(r.Low) }

// Bounded reports whether the range has both ends.
func (r Range) Bounded() bool { return r.Low != "" && r.High != top }

func after(key string) string { return key + "\x00" }

// Ranges returns, in order and apart, the values of one key with which a bound filter can hold. It
// reports false if the filter can hold whatever that value is, even without one.
func (e *Expr) Ranges(index int) ([]Range, bool) {
	switch {
	case e.Op == And:
		// Intersecting by complements takes one sort, however many terms there are.
		var excluded []Range
		limited := false
		for _, term := range e.Terms {
			if ranges, ok := term.Ranges(index); ok {
				excluded, limited = append(excluded, complement(ranges)...), true
			}
		}
		return complement(union(excluded)), limited
	case e.Op == Or:
		var all []Range
		for _, term := range e.Terms {
			ranges, ok := term.Ranges(index)
			if !ok {
				return nil, false
			}
			all = append(all, ranges...)
		}
		return union(all), true
	case e.Index != index || e.Op == Null:
		return nil, false
	default:
		return union(e.comparisonRanges()), true
	}
}

func (e *Expr) comparisonRanges() []Range {
	switch v := e.Value; e.Op {
	case Equal:
		return []Range{{v, after(v)}}
	case NotEqual:
		return []Range{{"", v}, {after(v), top}}
	case Less:
		return []Range{{"", v}}
	case LessOrEqual:
		return []Range{{"", after(v)}}
	case Greater:
		return []Range{{after(v), top}}
	case GreaterOrEqual:
		return []Range{{v, top}}
	default:
		prefix, _, _ := strings.Cut(v, ".")
		return []Range{{prefix, prefix + top}}
	}
}

// Exact reports whether the Ranges of this key say all that the filter does.
func (e *Expr) Exact(index int) bool {
	if e.Terms == nil {
		return e.Index == index && e.Op != Like && e.Op != Null
	}
	return !slices.ContainsFunc(e.Terms, func(term *Expr) bool { return !term.Exact(index) })
}

// union reuses its argument.
func union(ranges []Range) []Range {
	slices.SortFunc(ranges, func(a, b Range) int { return strings.Compare(a.Low, b.Low) })
	merged := ranges[:0]
	for _, r := range ranges {
		if last := len(merged) - 1; last >= 0 && r.Low <= merged[last].High {
			merged[last].High = max(merged[last].High, r.High)
		} else if r.Low < r.High {
			merged = append(merged, r)
		}
	}
	return merged
}

func complement(ranges []Range) []Range {
	var gaps []Range
	low := ""
	for _, r := range ranges {
		if low < r.Low {
			gaps = append(gaps, Range{low, r.Low})
		}
		low = r.High
	}
	if low < top {
		gaps = append(gaps, Range{low, top})
	}
	return gaps
}
