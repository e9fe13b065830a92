package input

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// cursor walks JSON that jsontext has found valid. It checks nothing, and so only looks for where values end.
type cursor struct {
	text string
	at   int // the end of what has been taken
}

func (c *cursor) reset(text string) *cursor {
	*c = cursor{text: text}
	return c
}

var (
	betweenValues = [256]bool{' ': true, '\t': true, '\r': true, '\n': true, ',': true, ':': true}
	endsLiteral   = [256]bool{' ': true, '\t': true, '\r': true, '\n': true, ',': true, ']': true, '}': true}
)

// kind moves to the next value or closing bracket, and returns its first byte.
func (c *cursor) kind() byte {
	for betweenValues[c.text[c.at]] {
		c.at++
	}
	return c.text[c.at]
}

// take returns the text of the next value.
func (c *cursor) take() string {
	kind := c.kind()
	text, start := c.text, c.at
	switch kind {
	case '"':
		c.at = stringEnd(text, start)
	case '{', '[':
		c.at = bracketEnd(text, start)
	default:
		end := start + 1
		for end < len(text) && !endsLiteral[text[end]] {
			end++
		}
		c.at = end
	}
	return text[start:c.at]
}

// takeIf takes the next value if it is written just as a given string, array or object is.
func (c *cursor) takeIf(value string) bool {
	if c.kind(); value == "" || !strings.HasPrefix(c.text[c.at:], value) {
		return false
	}
	c.at += len(value)
	return true
}

func stringEnd(text string, open int) int {
	for at := open + 1; ; at++ {
		at += strings.IndexByte(text[at:], '"')
		escapes := 0
		for text[at-1-escapes] == '\\' {
			escapes++
		}
		if escapes%2 == 0 {
			return at + 1
		}
	}
}

func bracketEnd(text string, at int) int {
	for depth := 0; ; at++ {
		switch text[at] {
		case '"':
			at = stringEnd(text, at) - 1
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth == 0 {
				return at + 1
			}
		}
	}
}

// enter moves into an array or an object.
func (c *cursor) enter() {
	c.kind()
	c.at++
}

// more reports whether the array or object has another value, and else leaves it.
func (c *cursor) more() bool {
	if kind := c.kind(); kind != ']' && kind != '}' {
		return true
	}
	c.at++
	return false
}

// elements calls visit, which must take one value, for each element of an array.
func (c *cursor) elements(visit func() error) error {
	for c.enter(); c.more(); {
		if err := visit(); err != nil {
			return err
		}
	}
	return nil
}

// members calls visit, which must take one value, for each member of an object.
func (c *cursor) members(visit func(name string) error) error {
	return c.elements(func() error { return visit(unquote(c.take())) })
}

// keyOrder remembers what the keys of one object stood for, since the next will mostly have the same.
type keyOrder[T any] []struct {
	quoted, name string
	meaning      T
}

// take takes the nth key of an object, and asks find about it unless it is the last object's.
func (o *keyOrder[T]) take(c *cursor, n int, find func(name string) (T, error)) (name string, meaning T, err error) {
	if n == len(*o) {
		*o = append(*o, make(keyOrder[T], 1)...)
	}
	key := &(*o)[n]
	if !c.takeIf(key.quoted) {
		key.quoted = c.take()
		key.name = unquote(key.quoted)
		key.meaning, err = find(key.name)
	}
	return key.name, key.meaning, err
}

func unquote(quoted string) string {
	if strings.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	text, _ := jsontext.AppendUnquote(nil, quoted)
	return string(text)
}
