// Package options parses the text options of Hudi's Flink connector into typed fields.
package options

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Option binds a name and its aliases to a field.
type Option struct {
	names    []string
	isPrefix bool
	set      func(name, value string) error
}

// Parse sets the field of each given option. An unknown name is an error that names the nearest known
// one, and so are two aliases that disagree. No error repeats the value of a String or Prefix option,
// which may be a secret.
func Parse(given map[string]string, known ...Option) error {
	var errs []error
	givenAs := map[int]string{}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		i := find(known, name)
		if i < 0 {
			errs = append(errs, fmt.Errorf("unknown option %q; the nearest is %q", name, Nearest(name, namesOf(known))))
			continue
		}
		if alias, seen := givenAs[i]; seen && !known[i].isPrefix && given[alias] != given[name] {
			errs = append(errs, fmt.Errorf("options %s and %s mean the same and differ", alias, name))
			continue
		}
		givenAs[i] = name
		if err := known[i].set(name, given[name]); err != nil {
			errs = append(errs, fmt.Errorf("option %s: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

// find prefers an exact name to a prefix.
func find(known []Option, name string) int {
	if i := slices.IndexFunc(known, func(o Option) bool { return !o.isPrefix && slices.Contains(o.names, name) }); i >= 0 {
		return i
	}
	return slices.IndexFunc(known, func(o Option) bool { return o.isPrefix && strings.HasPrefix(name, o.names[0]) })
}

func namesOf(known []Option) []string {
	var names []string
	for _, o := range known {
		names = append(names, o.names...)
	}
	return names
}

// Nearest returns the candidate that is the fewest edits from name, or "" if there is none.
func Nearest(name string, candidates []string) string {
	nearest, least := "", math.MaxInt
	for _, candidate := range candidates {
		if d := levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(candidate)); d < least {
			nearest, least = candidate, d
		}
	}
	return nearest
}

// Func is an option that set parses.
func Func(set func(value string) error, names ...string) Option {
	return Option{names: names, set: func(_, value string) error { return set(value) }}
}

// Prefix hands set every option whose name starts with prefix.
func Prefix(set func(name, value string) error, prefix string) Option {
	return Option{names: []string{prefix}, isPrefix: true, set: set}
}

// Refused is an option that skep knows and does not support, for the reason given.
func Refused(reason string, names ...string) Option {
	return Func(func(string) error { return errors.New(reason) }, names...)
}

// String is an option that takes any text.
func String(field *string, names ...string) Option {
	return Func(func(value string) error { *field = value; return nil }, names...)
}

// List is an option that takes comma-separated words.
func List(field *[]string, names ...string) Option {
	return Func(func(value string) error { *field = Split(value); return nil }, names...)
}

// Split returns the comma-separated words of text, trimmed, without the empty ones.
func Split(text string) []string {
	var words []string
	for word := range strings.SplitSeq(text, ",") {
		if word = strings.TrimSpace(word); word != "" {
			words = append(words, word)
		}
	}
	return words
}

// Enum is an option that takes one of a few words, in any letter case.
func Enum[T any](field *T, words map[string]T, names ...string) Option {
	return Func(func(value string) error {
		for word, meaning := range words {
			if strings.EqualFold(word, strings.TrimSpace(value)) {
				*field = meaning
				return nil
			}
		}
		return fmt.Errorf("%q is not one of %s", value, strings.Join(slices.Sorted(maps.Keys(words)), ", "))
	}, names...)
}

// Bool is an option that takes true or false.
func Bool(field *bool, names ...string) Option {
	return Enum(field, map[string]bool{"true": true, "false": false}, names...)
}

// Not is a Bool stored as its opposite, so that an option that defaults to true has a zero value.
func Not(field *bool, names ...string) Option {
	return Enum(field, map[string]bool{"true": false, "false": true}, names...)
}

// Int is an option that takes a whole number, no less than least, of some unit: 1, 1<<20, time.Second.
func Int[T ~int | ~int64](field *T, least int64, unit T, names ...string) Option {
	return Func(func(value string) error {
		n, err := strconv.ParseInt(strings.TrimSpace(value), 10, 64)
		if most := math.MaxInt64 / int64(unit); err != nil || n < least || n > most {
			return fmt.Errorf("%q is not a whole number of at least %d", value, least)
		}
		*field = T(n) * unit
		return nil
	}, names...)
}

// Storage lists the options that give access to storage, and collects them in settings.
func Storage(settings *map[string]string) []Option {
	known := []Option{Prefix(keepIn(settings), "hadoop.")}
	for _, name := range []string{"oss.endpoint", "accessKeyId", "accessKeySecret"} {
		known = append(known, Option{names: []string{name}, set: keepIn(settings)})
	}
	return known
}

// Sync lists the families of options that configure a sync, and collects them for it to parse.
func Sync(settings *map[string]string) (known []Option) {
	for _, prefix := range []string{"hive_sync.", "hoodie.datasource.hive_sync.", "hoodie.datasource.meta_sync.", "hoodie.meta.sync.", "dlf.catalog."} {
		known = append(known, Prefix(keepIn(settings), prefix))
	}
	return known
}

func keepIn(settings *map[string]string) func(name, value string) error {
	return func(name, value string) error {
		if *settings == nil {
			*settings = map[string]string{}
		}
		(*settings)[name] = value
		return nil
	}
}
