package parquetfile

import "github.com/skep-lake/skep/internal/lists"

// padding is the spare capacity after every buffer that values are decoded from. It lets a decoder
// load whole words without a special case for the last value.
const padding = 64

// padded returns a buffer of n bytes and padding, with undefined content, reusing buf if it can.
func padded(buf []byte, n int) []byte { return resize(buf, n+padding)[:n] }

// extend lengthens a slice by n elements of undefined content, which it also returns.
func extend[T any](s []T, n int) (all, added []T) {
	all = lists.Grow(s, n)[:len(s)+n]
	return all, all[len(s):]
}

// resize returns a slice of n elements of undefined content, reusing s if it can.
func resize[T any](s []T, n int) []T {
	if n > cap(s) {
		return make([]T, n, n+n/8) // the next page may be a little larger
	}
	return s[:n]
}

func fill[T any](s []T, value T) {
	if len(s) == 0 {
		return
	}
	s[0] = value
	for done := 1; done < len(s); done *= 2 {
		copy(s[done:], s[:done])
	}
}

// copyValue copies src[from:to] to the start of dst, which has padding and may be overwritten past the
// value. Most values are short, and for those a copy of constant size is far cheaper than a call.
func copyValue(dst, src []byte, from, to int) {
	const short = 48
	if to-from > short || from+short > len(src) {
		copy(dst, src[from:to])
		return
	}
	value := [short]byte(src[from : from+short])
	*(*[short]byte)(dst[:short]) = value
}
