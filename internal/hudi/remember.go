package hudi

import "reflect"

// Remember spares this table, and those reloaded from it, reading the body of a commit that has just been
// written. The body must not change afterwards.
func (t *Table) Remember(commit Instant, body *CommitMetadata) {
	t.bodies.Store(bodyKey{commit.Time, reflect.TypeFor[CommitMetadata]()}, body)
}
