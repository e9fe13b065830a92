package catalog

import (
	"cmp"
	"encoding/json"
	"math/big"
	"slices"
	"strings"
)

// DefaultEngine owns the statistics that name no engine. Each engine has its own.
const DefaultEngine = "hive"

// ParamStatsAccurate is the parameter that says which statistics of a table or partition are current.
const ParamStatsAccurate = "COLUMN_STATS_ACCURATE"

// Statistics describes columns of a table or of one partition: Hive's ColumnStatistics.
type Statistics struct {
	Subject StatisticsSubject
	Columns []ColumnStatistics `thrift:",required"`
	Engine  string             `thrift:"4"`
}

// StatisticsSubject says what was measured.
type StatisticsSubject struct {
	WholeTable      bool
	Database, Table string `thrift:",required"`
	// Partition is a partition's name, unless WholeTable is set.
	Partition string
	// LastAnalyzed is set by the metastore, in seconds since 1970.
	LastAnalyzed int64 `thrift:",optional"`
	Catalog      string
}

// TableName returns the name of the table.
func (s StatisticsSubject) TableName() TableName { return TableName{s.Database, s.Table} }

// ColumnStatistics describes one column.
type ColumnStatistics struct {
	Column, Type string `thrift:",required"`
	Data         StatisticsData
}

// StatisticsData is a union: exactly one field is set.
type StatisticsData struct {
	Boolean   *BooleanStatistics
	Long      *RangeStatistics[int64]
	Double    *RangeStatistics[float64]
	String    *StringStatistics
	Binary    *BinaryStatistics
	Decimal   *RangeStatistics[Decimal]
	Date      *RangeStatistics[SinceEpoch]
	Timestamp *RangeStatistics[SinceEpoch]
}

// BooleanStatistics describes a boolean column.
type BooleanStatistics struct {
	Trues, Falses, Nulls int64
	Sketch               []byte
}

// RangeStatistics describes a column of ordered values. Sketch and Histogram are the engine's own.
type RangeStatistics[T any] struct {
	Low, High         *T
	Nulls, Distinct   int64
	Sketch, Histogram []byte
}

// StringStatistics describes a column of text.
type StringStatistics struct {
	MaxLength       int64
	MeanLength      float64
	Nulls, Distinct int64
	Sketch          []byte
}

// BinaryStatistics describes a column of bytes.
type BinaryStatistics struct {
	MaxLength  int64
	MeanLength float64
	Nulls      int64
	Sketch     []byte
}

// Decimal is a big-endian two's complement integer, divided by ten to the power of Scale.
type Decimal struct {
	Unscaled []byte `thrift:",required"`
	Scale    int16  `thrift:"3"`
}

// SinceEpoch counts from 1970: days for a date and seconds for a timestamp.
type SinceEpoch struct{ Count int64 }

// BinaryFields returns the fields that hold bytes, not text.
func (d StatisticsData) BinaryFields() (fields []*[]byte) {
	switch {
	case d.Boolean != nil:
		fields = append(fields, &d.Boolean.Sketch)
	case d.String != nil:
		fields = append(fields, &d.String.Sketch)
	case d.Binary != nil:
		fields = append(fields, &d.Binary.Sketch)
	case d.Decimal != nil:
		for _, bound := range []*Decimal{d.Decimal.Low, d.Decimal.High} {
			if bound != nil {
				fields = append(fields, &bound.Unscaled)
			}
		}
	}
	return slices.Concat(fields, d.Long.binaryFields(), d.Double.binaryFields(), d.Decimal.binaryFields(), d.Date.binaryFields(), d.Timestamp.binaryFields())
}

func (r *RangeStatistics[T]) binaryFields() []*[]byte {
	if r == nil {
		return nil
	}
	return []*[]byte{&r.Sketch, &r.Histogram}
}

// kinds has one bit for each field that is set.
func (d StatisticsData) kinds() (bits int) {
	for i, set := range []bool{
		d.Boolean != nil, d.Long != nil, d.Double != nil, d.String != nil, d.Binary != nil, d.Decimal != nil, d.Date != nil, d.Timestamp != nil,
	} {
		if set {
			bits |= 1 << i
		}
	}
	return bits
}

// Check refuses statistics that no client could read back.
func (s ColumnStatistics) Check() error {
	if kinds := s.Data.kinds(); kinds == 0 || kinds&(kinds-1) != 0 {
		return Errorf(ErrInvalidObject, "the statistics of column %s must hold exactly one kind of data", s.Column)
	}
	return nil
}

// Merge returns statistics of the rows that either describes: the widest range, the sums of the counts,
// and the larger length and distinct count. Sketches are left out. Of two different kinds, other wins.
func (d StatisticsData) Merge(other StatisticsData) StatisticsData {
	if d.kinds() != other.kinds() {
		return other
	}
	byCount := func(a, b SinceEpoch) int { return cmp.Compare(a.Count, b.Count) }
	merged := StatisticsData{
		Long:      d.Long.merge(other.Long, cmp.Compare),
		Double:    d.Double.merge(other.Double, cmp.Compare),
		Decimal:   d.Decimal.merge(other.Decimal, func(a, b Decimal) int { return a.value().Cmp(b.value()) }),
		Date:      d.Date.merge(other.Date, byCount),
		Timestamp: d.Timestamp.merge(other.Timestamp, byCount),
	}
	if a, b := d.Boolean, other.Boolean; a != nil {
		merged.Boolean = &BooleanStatistics{Trues: addCounts(a.Trues, b.Trues), Falses: addCounts(a.Falses, b.Falses), Nulls: addCounts(a.Nulls, b.Nulls)}
	}
	if a, b := d.String, other.String; a != nil {
		merged.String = &StringStatistics{
			MaxLength: max(a.MaxLength, b.MaxLength), MeanLength: max(a.MeanLength, b.MeanLength),
			Nulls: addCounts(a.Nulls, b.Nulls), Distinct: max(a.Distinct, b.Distinct),
		}
	}
	if a, b := d.Binary, other.Binary; a != nil {
		merged.Binary = &BinaryStatistics{MaxLength: max(a.MaxLength, b.MaxLength), MeanLength: max(a.MeanLength, b.MeanLength), Nulls: addCounts(a.Nulls, b.Nulls)}
	}
	return merged
}

// CapDistinct lowers the distinct count of integers or dates to what their range has room for, as Hive does
// in an aggregate.
func (d StatisticsData) CapDistinct() {
	limit := func(distinct *int64, low, high int64) {
		if room := high - low + 1; low <= high && room > 0 { // it may overflow
			*distinct = min(*distinct, room)
		}
	}
	if r := d.Long; r != nil && r.Low != nil && r.High != nil {
		limit(&r.Distinct, *r.Low, *r.High)
	}
	if r := d.Date; r != nil && r.Low != nil && r.High != nil {
		limit(&r.Distinct, r.Low.Count, r.High.Count)
	}
}

// addCounts keeps -1, which engines send for a count that they do not know.
func addCounts(a, b int64) int64 {
	if a < 0 || b < 0 {
		return -1
	}
	return a + b
}

func (r *RangeStatistics[T]) merge(other *RangeStatistics[T], compare func(a, b T) int) *RangeStatistics[T] {
	if r == nil {
		return nil
	}
	merged := &RangeStatistics[T]{Low: r.Low, High: r.High, Nulls: addCounts(r.Nulls, other.Nulls), Distinct: max(r.Distinct, other.Distinct)}
	if r.Low == nil || other.Low != nil && compare(*other.Low, *r.Low) < 0 {
		merged.Low = other.Low
	}
	if r.High == nil || other.High != nil && compare(*other.High, *r.High) > 0 {
		merged.High = other.High
	}
	return merged
}

func (d Decimal) value() *big.Rat {
	n := new(big.Int).SetBytes(d.Unscaled)
	if len(d.Unscaled) > 0 && d.Unscaled[0] >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(d.Unscaled))))
	}
	scale := int64(d.Scale)
	power := new(big.Int).Exp(big.NewInt(10), big.NewInt(max(scale, -scale)), nil)
	if scale < 0 {
		return new(big.Rat).SetInt(n.Mul(n, power))
	}
	return new(big.Rat).SetFrac(n, power)
}

// StaleColumns returns the names of the old columns that are gone or have another type.
func StaleColumns(old, changed []Column) (names []string) {
	if SameColumns(old, changed) {
		return nil
	}
	types := ColumnTypes(changed)
	for _, c := range old {
		if typ, kept := types[c.Name]; !kept || !strings.EqualFold(typ, c.Type) {
			names = append(names, c.Name)
		}
	}
	return names
}

// ColumnTypes returns the type of each column by its name.
func ColumnTypes(columns ...[]Column) map[string]string {
	types := map[string]string{}
	for _, c := range slices.Concat(columns...) {
		types[c.Name] = c.Type
	}
	return types
}

// accuracy is the JSON of [ParamStatsAccurate].
type accuracy struct {
	Basic   string            `json:"BASIC_STATS,omitempty"`
	Columns map[string]string `json:"COLUMN_STATS,omitempty"`
}

func accuracyOf(parameters map[string]string) (state accuracy) {
	text := parameters[ParamStatsAccurate]
	if err := json.Unmarshal([]byte(text), &state); err != nil && strings.EqualFold(text, "true") {
		state.Basic = "true" // Hive 1 wrote a plain boolean
	}
	return state
}

// CurrentColumns has "true" for each column whose statistics [ParamStatsAccurate] marks as current.
func CurrentColumns(parameters map[string]string) map[string]string {
	return accuracyOf(parameters).Columns
}

// MarkColumnStatistics records in [ParamStatsAccurate] whether the statistics of columns are current.
func MarkColumnStatistics(parameters map[string]string, columns []string, current bool) {
	state := accuracyOf(parameters)
	if state.Columns == nil {
		state.Columns = map[string]string{}
	}
	before := len(state.Columns)
	for _, column := range columns {
		if current {
			state.Columns[column] = "true"
		} else {
			delete(state.Columns, column)
		}
	}
	if len(state.Columns) != before {
		encoded, _ := json.Marshal(state) // strings always marshal
		parameters[ParamStatsAccurate] = string(encoded)
	}
}
