package lists

// Grow makes room for n more elements. It doubles, since append's small steps touch five times the memory.
func Grow[T any](s []T, n int) []T {
	if n <= cap(s)-len(s) {
		return s
	}
	return append(make([]T, 0, len(s)+max(n+n/8, len(s))), s...)
}
