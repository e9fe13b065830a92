package reader

import (
	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/keygen"
	"github.com/skep-lake/skep/reader/internal/where"
)

// maxKeys bounds the keys that are looked for in bloom filters.
const maxKeys = 10_000

// wantedKeys returns the record keys of all rows that a filter can match, or nil if it does not list them.
func wantedKeys(config *hudi.Config, filter where.Filter) *batch.Vector {
	if filter == nil || !config.MetaFields {
		return nil
	}
	if keys := filter.Values(hudi.ColRecordKey); keys != nil {
		return keys
	}
	rows := keyRows(config.KeyFields, filter)
	if rows == nil {
		return nil
	}
	keys := batch.NewVector(schema.Type{Kind: schema.String})
	for _, isNamed := range []bool{false, true} { // releases differ on a key of one field
		if err := (keygen.Spec{KeyFields: config.KeyFields, NameSingleKey: isNamed}).AppendKeys(keys, rows); err != nil {
			return nil
		}
	}
	return keys
}

// keyRows returns each combination of the values that a filter lists for the key fields.
func keyRows(fields []string, filter where.Filter) *batch.Batch {
	var rows *batch.Batch
	for _, name := range fields {
		values := filter.Values(name)
		if values == nil || values.Type.Kind != schema.String && !values.Type.Kind.IsInteger() { // each engine spells the others its own way
			return nil
		}
		combinations := 1
		if rows != nil {
			combinations = rows.Len()
		}
		if combinations*values.Len() > maxKeys {
			return nil
		}
		var earlier, own []int32
		for n := range int32(combinations * values.Len()) {
			earlier, own = append(earlier, n%int32(combinations)), append(own, n/int32(combinations))
		}
		if rows == nil {
			rows = &batch.Batch{}
		} else {
			rows = rows.Take(earlier)
		}
		rows.Schema, rows.Columns = append(rows.Schema, schema.Field{Name: name, Type: values.Type}), append(rows.Columns, values.Take(own))
	}
	return rows
}
