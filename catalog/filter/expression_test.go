package filter

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/skep-lake/skep/catalog"
)

// serialized returns by their labels the expressions that a major version of Hive made in test/interop.
func serialized(t testing.TB, major int) map[string][]byte {
	text, err := os.ReadFile(fmt.Sprintf("testdata/hive%d.tsv", major))
	all := map[string][]byte{}
	for line := range strings.Lines(string(text)) {
		label, encoded, _ := strings.Cut(line, "\t")
		data, decodeErr := base64.StdEncoding.DecodeString(encoded)
		all[label], err = data, errors.Join(err, decodeErr)
	}
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func show(e *Expr) string {
	name := [...]string{Equal: "=", NotEqual: "<>", Less: "<", LessOrEqual: "<=", Greater: ">", GreaterOrEqual: ">=",
		Like: "like", And: " and ", Or: " or ", Null: "is null", notNull: "is not null"}[e.Op]
	if e.Terms == nil {
		return strings.TrimSpace(e.Key + " " + name + " " + e.written())
	}
	var terms []string
	for _, term := range e.Terms {
		terms = append(terms, show(term))
	}
	return "(" + strings.Join(terms, name) + ")"
}

func TestExpressionsThatHiveSerialized(t *testing.T) {
	for major := 2; major <= 4; major++ {
		all := serialized(t, major)
		for label, want := range map[string]string{
			"s = 'eu'": `s = "eu"`, "s = ''": `s = ""`, "s = quotes": `s = "o'k \"é€😀\""`, "2 < n": "n > 2",
			"n >= -3L and n <= 2S": "(n >= -3 and n <= 2)", "n = 1Y or s = 'us' or s = 'none'": `(n = 1 or s = "us" or s = "none")`,
			"not (s = 'eu' or n > 5)": `(s <> "eu" and n <= 5)`, "n in (1, 10)": "(n = 1 or n = 10)", "not n in (1, 10)": "(n <> 1 and n <> 10)",
			"n not between 1 and 2": "(n < 1 or n > 2)", "s between 'f' and 'p'": `(s >= "f" and s <= "p")`,
			"day between": "(day >= 2024-01-31 and day <= 2024-02-01)", "s like 'u%'": `s like "u.*"`, "n is null": "n is null",
			"s is not null": "s is not null", "v = varchar": `v = "two"`, "b = true": "b = true",
			"shared":          `((s = "eu" and n = 1) or (s = "eu" and n = 2))`,
			"upper(s) = 'EU'": `does not evaluate "GenericUDFUpper"`,
			"price = decimal": `does not evaluate "DecimalTypeInfo"`,
			"c = char":        `does not evaluate "CharTypeInfo"`,
			"s = v":           notKeyAndValue,
			"s like 'e.'":     "a pattern in it holds",
		} {
			e, err := ParseExpression(all[label])
			if err != nil && !strings.Contains(err.Error(), want) {
				t.Errorf("Hive %d, %s: %v", major, label, err)
			} else if err == nil && show(e) != want {
				t.Errorf("Hive %d, %s: got %s", major, label, show(e))
			}
		}
		whole := all["n not between 1 and 2"]
		for end := range whole {
			if _, err := ParseExpression(whole[:end]); !errors.Is(err, catalog.ErrMeta) {
				t.Fatalf("Hive %d, the first %d bytes: %v", major, end, err)
			}
		}
	}
}

func TestHive2DatesAreReadOnlyWhereTheZoneLeavesNoDoubt(t *testing.T) {
	inUTC := serialized(t, 2)["day > date '2024-01-31'"]
	midnight := func(offset time.Duration) []byte {
		return binary.BigEndian.AppendUint64(nil, uint64(time.Date(2024, 1, 31, 0, 0, 0, 0, time.UTC).Add(-offset).UnixMilli()))
	}
	for minutes, readable := range map[time.Duration]bool{-8 * 60: true, 5*60 + 45: true, 11 * 60: true, 13 * 60: false, -11 * 60: false, 12 * 60: false, 7: false} {
		e, err := ParseExpression(bytes.Replace(inUTC, midnight(0), midnight(minutes*time.Minute), 1))
		if readable != (err == nil) || readable && e.Value != "2024-01-31" {
			t.Errorf("%d minutes from UTC: %+v, %v", minutes, e, err)
		}
	}
}

func TestExpressionsThatHoldThemselvesOrMultiplyAreRefused(t *testing.T) {
	call := func(function string, args ...*object) *object {
		return &object{class: callClass, parts: []*object{{parts: args}, {class: functionPackage + function}}}
	}
	doubled := call("OPNull", &object{class: columnClass, parts: []*object{nil}})
	for range 60 {
		doubled = call("OPOr", doubled, doubled)
	}
	loop := call("OPNot", nil)
	loop.parts[0].parts[0] = loop
	for _, root := range []*object{doubled, loop} {
		var translation translator
		if translation.predicate(root, false); translation.err == nil {
			t.Error("it was translated")
		}
	}
	list := slices.Concat([]byte("\x01\x01\x00java.util.ArrayLis\xf4"), bytes.Repeat([]byte{1, 1, 1, 0}, 100_000))
	if _, err := ParseExpression(list); err == nil || !strings.Contains(err.Error(), "deep") {
		t.Errorf("lists within lists: %v", err)
	}
}

func FuzzParseExpression(f *testing.F) {
	for major := 2; major <= 4; major++ {
		for _, data := range serialized(f, major) {
			if len(data) < 2000 {
				f.Add(data)
			}
		}
	}
	keys := []catalog.Column{{Name: "s", Type: "string"}, {Name: "n", Type: "int"}, {Name: "day", Type: "date"}}
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := ParseExpression(data)
		if (e == nil) == (err == nil) {
			t.Fatalf("got %v and %v", e, err)
		}
		if err == nil && e.Bind(keys) == nil {
			e.Ranges(0)
		}
	})
}
