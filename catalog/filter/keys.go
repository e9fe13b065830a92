package filter

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/skep-lake/skep/catalog"
)

// KeyType is how the values of a partition key compare.
type KeyType uint8

const (
	textKey KeyType = iota
	integerKey
	numberKey
	dateKey
	timestampKey
	booleanKey
)

// TypeOf returns the KeyType for a Hive type.
func TypeOf(hiveType string) KeyType {
	switch catalog.BaseType(hiveType) {
	case "tinyint", "smallint", "int", "bigint":
		return integerKey
	case "decimal", "float", "double":
		return numberKey
	case "date":
		return dateKey
	case "timestamp":
		return timestampKey
	case "boolean":
		return booleanKey
	default:
		return textKey
	}
}

// SortKey returns text whose byte order is the type's order, and which is the same for values that
// are equal in the type, such as 1 and 01. It reports false for a value that is not of the type, as
// the default partition is not. Sort keys are stored, so their form must not change.
func (t KeyType) SortKey(value string) (string, bool) {
	switch t {
	case integerKey:
		n, err := strconv.ParseInt(value, 10, 64)
		return hex.EncodeToString(binary.BigEndian.AppendUint64(make([]byte, 0, 8), uint64(n)^1<<63)), err == nil
	case numberKey:
		return numberSortKey(value)
	case dateKey:
		date, err := time.Parse("2006-1-2", value)
		return date.Format(time.DateOnly), err == nil
	case timestampKey:
		if !strings.Contains(value, ":") {
			value += " 0:0:0"
		}
		instant, err := time.Parse("2006-1-2 15:4:5", strings.Replace(value, "T", " ", 1))
		return instant.Format("2006-01-02 15:04:05.000000000"), err == nil
	case booleanKey:
		value = strings.ToLower(value)
		return value, value == "true" || value == "false"
	default:
		return value, true
	}
}

var decimalNumber = regexp.MustCompile(`^([+-]?)(\d*)\.?(\d*)(?:[eE]([+-]?\d{1,4}))?$`)

// numberSortKey is a sign, an exponent and the significant digits, all inverted if negative.
func numberSortKey(value string) (string, bool) {
	switch value {
	case "-Infinity":
		return "0", true
	case "Infinity":
		return "4", true
	case "NaN": // above everything, as in Hive and Spark
		return "5", true
	}
	m := decimalNumber.FindStringSubmatch(value)
	if m == nil || m[2]+m[3] == "" {
		return "", false
	}
	digits := strings.TrimLeft(m[2]+m[3], "0")
	if digits == "" {
		return "2", true
	}
	exponent, _ := strconv.Atoi(m[4]) // none is 0
	key := fmt.Sprintf("%05d%s", 50000+exponent+len(digits)-len(m[3]), strings.TrimRight(digits, "0"))
	if m[1] != "-" {
		return "3" + key, true
	}
	return "1" + strings.Map(func(digit rune) rune { return '0' + '9' - digit }, key) + "~", true
}

// Bind resolves each comparison against the partition keys: it sets Index, and turns Value into a sort
// key unless it is a pattern.
func (e *Expr) Bind(keys []catalog.Column) error {
	return e.Comparisons(func(c *Expr) error {
		c.Index = slices.IndexFunc(keys, func(key catalog.Column) bool { return strings.EqualFold(key.Name, c.Key) })
		if c.Index < 0 {
			return catalog.Errorf(catalog.ErrMeta, "Specified key <%s> is not a partitioning key for the table.", c.Key)
		}
		key := keys[c.Index]
		typ := TypeOf(key.Type)
		if c.Op == Null || c.Op == notNull {
			c.bindNull(typ)
			return nil
		}
		if c.Op == Like && (typ != textKey || !c.Quoted()) {
			return catalog.Errorf(catalog.ErrMeta, "like needs a string key and a quoted pattern, and %s is %s", key.Name, key.Type)
		}
		sortKey, ok := typ.SortKey(c.Value)
		if !ok || typ == textKey && c.literal != tokenString && c.literal != tokenDate {
			return catalog.Errorf(catalog.ErrMeta, "the filter compares %s, which is %s, with %s", key.Name, key.Type, c.written())
		}
		c.Value = sortKey
		return nil
	})
}

// bindNull says in comparisons what it can. A text key's null is the default partition, under both its values.
func (e *Expr) bindNull(typ KeyType) {
	if typ != textKey {
		if e.Op == notNull {
			e.Op = GreaterOrEqual // than the empty sort key
		}
		return
	}
	join, op := Or, Equal
	if e.Op == notNull {
		join, op = And, NotEqual
	}
	*e = Expr{Op: join, Terms: []*Expr{{Op: op, Index: e.Index}, {Op: op, Index: e.Index, Value: catalog.DefaultPartition}}}
}

func (e *Expr) written() string {
	if e.Quoted() {
		return strconv.Quote(e.Value)
	}
	return e.Value
}
