package input_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/skep-lake/skep/internal/input"
)

// A guess that stands must be what inference gives, notes and all, and one that does not must leave no trace.
func TestAGuessStandsOnlyIfInferenceAgrees(t *testing.T) {
	padding := strings.Repeat("x", 2000)
	csv := func(value string) string { return value + "," + padding + "\n" }
	json := func(value string) string { return `{"v":` + value + `,"w":"` + padding + `"}` + "\n" }
	for _, c := range []struct {
		row               func(string) string
		usual, late, want string
		stands            bool
	}{
		{csv, "12", "-9223372036854775808", "BIGINT", true},
		{csv, "12", `"1 000"`, "STRING", false},
		{csv, "12", "012", "STRING", false},
		{csv, "12", "+12", "STRING", false},
		{csv, "12", "12.0", "DOUBLE", false},
		{csv, "12", "NA", "STRING", false},
		{csv, "1.250", "NaN", "DOUBLE", true},
		{csv, "1.5", "9007199254740993", "DECIMAL(38, 1)", false},
		{csv, "", "7", "BIGINT", false},
		{csv, "yes", "no", "BOOLEAN", false},
		{csv, "NA", "7", "STRING", true},
		{csv, `"1,5"`, "2", "STRING", true},
		{csv, "2027-01-02", "2027-01-02 00:00:00", "TIMESTAMP(6)", false},
		{csv, "03/04/2027", "13/04/2027", "DATE", true},
		{json, "1", "2", "BIGINT", true},
		{json, "1", `"2"`, "STRING", false},
		{json, "1", `1,"new":null`, "BIGINT", false},
		{json, `{"a":1}`, `{"b":[2]}`, "ROW<a BIGINT, b ARRAY<BIGINT>>", false},
		{json, `{"a":1}`, `{"A":1}`, "STRING", false},
	} {
		t.Run(fmt.Sprint(c.usual, " then ", c.late), func(t *testing.T) {
			t.Parallel()
			text := strings.Repeat(c.row(c.usual), 2700) + c.row(c.late)
			if text[0] != '{' {
				text = "v,w\n" + text
			}
			var notes []string
			in, err := input.Open([]string{save(t, "data", text)}, input.Options{Note: func(note string) { notes = append(notes, note) }})
			if err != nil {
				t.Fatal(err)
			}
			guessed := in.Guess(t.Context())
			for _, err = range in.Read(t.Context(), guessed) { //nolint:revive // only the last error matters
			}
			stands, notesOfGuess := err == nil, slices.Clone(notes)
			inferred, err := in.Infer(t.Context())
			if err != nil || inferred[0].Type.String() != c.want || stands != c.stands || stands != guessed.Equal(inferred) {
				t.Errorf("guessed %s, which stands: %t; inferred %s, %v", guessed, stands, inferred, err)
			}
			if stands && !slices.Equal(notesOfGuess, notes) {
				t.Errorf("the guess gave the notes %q, and inference %q", notesOfGuess, notes)
			}
		})
	}
}

// Another process may create the table between two passes, and then the second goes by its columns.
func TestAWrongGuessDoesNotFailTheNextRead(t *testing.T) {
	row := "," + strings.Repeat("x", 2000) + "\n"
	in, err := input.Open([]string{save(t, "data", "v,w\n"+strings.Repeat("1"+row, 2700)+"01"+row)}, input.Options{})
	if err != nil {
		t.Fatal(err)
	}
	columns := in.Guess(t.Context())
	for _, want := range []error{input.ErrWrongGuess, nil} {
		for _, err = range in.Read(t.Context(), columns) { //nolint:revive // only the last error matters
		}
		if !errors.Is(err, want) {
			t.Errorf("got the error %v, want %v", err, want)
		}
	}
}
