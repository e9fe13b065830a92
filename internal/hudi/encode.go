package hudi

import (
	"cmp"
	"fmt"
	"hash/crc32"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/skep-lake/skep/internal/avro"
)

// avroNames holds the names of Hudi's Avro records that are not those of our structs, by struct, or
// by field where one struct stands for two records.
var avroNames = map[string]string{
	"hoodieReplaceCommitMetadata": "ReplaceCommitMetadata",
	"ReplacePlan":                 "RequestedReplaceMetadata",
	"CleanPlan":                   "CleanerPlan",
	"CleanFile":                   "CleanFileInfo",
	"CleanPartition":              "CleanPartitionMetadata",
	"RollbackPartition":           "RollbackPartitionMetadata",
	"SavepointPartition":          "SavepointPartitionMetadata",
	"ArchivedEntry":               "ArchivedMetaEntry",
}

// AvroName is the [avro.Namer] of the bodies of timeline files.
func AvroName(t reflect.Type, field string) string {
	return "org.apache.hudi.avro.model.Hoodie" + cmp.Or(avroNames[field], avroNames[t.Name()], t.Name())
}

// EncodeBody returns a timeline file for a plan, or for the result of a clean or a rollback.
func EncodeBody[T any](body *T) ([]byte, error) { return avro.MarshalContainer(body, AvroName) }

// EncodeConfig returns the text of hoodie.properties, with its checksum.
func EncodeConfig(values map[string]string) []byte {
	values = maps.Clone(values)
	values[PropChecksum] = strconv.FormatUint(uint64(crc32.ChecksumIEEE([]byte(values[PropDatabase]+"."+values[PropName]))), 10)
	var text []byte
	for _, key := range slices.Sorted(maps.Keys(values)) {
		text = append(appendProperty(text, key, " :=#!"), '=')
		text = append(appendProperty(text, values[key], ""), '\n')
	}
	return text
}

// appendProperty escapes a key or a value as Java reads it. The library that parses properties takes
// quadratic time to write them, which is seconds for the schema of a wide table.
func appendProperty(dst []byte, text, special string) []byte {
	for i, unit := range utf16.Encode([]rune(text)) {
		switch c := byte(unit); {
		case unit < ' ' || unit > '~':
			dst = fmt.Appendf(dst, `\u%04x`, unit)
		case c == '\\' || c == ' ' && i == 0 || strings.IndexByte(special, c) >= 0:
			dst = append(dst, '\\', c)
		default:
			dst = append(dst, c)
		}
	}
	return dst
}
