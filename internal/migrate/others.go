package migrate

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/lists"
)

// A set says how to compare and change the objects of one kind.
type set[T any] struct {
	kind string
	// name identifies an object, to the copy and to people.
	name      func(T) string
	add, drop func(T) error
	// late, if set, picks the objects that need others to be there first.
	late func(T) bool
}

// reconcile makes have like want. A changed object is dropped and added again.
func (s set[T]) reconcile(ctx context.Context, p *pass, want, have []T) error {
	unmatched := map[string]T{}
	for _, object := range have {
		unmatched[s.name(object)] = object
	}
	var early, late, extras []func() error
	seen := map[string]bool{}
	for _, object := range want {
		name := s.name(object)
		old, exists := unmatched[name]
		if delete(unmatched, name); seen[name] || exists && alike(object, old) {
			seen[name] = true
			continue
		}
		seen[name] = true
		fix := func() error { return p.fixOne(s.kind, missing, name, func() error { return s.add(object) }) }
		if exists {
			fix = func() error { return p.fixOne(s.kind, changed, name, func() error { return s.replace(old, object) }) }
		}
		if s.late != nil && s.late(object) {
			late = append(late, fix)
		} else {
			early = append(early, fix)
		}
	}
	for name, object := range unmatched {
		extras = append(extras, func() error { return p.fixOne(s.kind, extra, name, func() error { return s.drop(object) }) })
	}
	run := func(_ context.Context, fix func() error) error { return fix() }
	if err := lists.DoAtOnce(ctx, p.Parallel, early, run); err != nil {
		return err
	}
	// Hive 2.3 fails foreign keys to one table that are added at once.
	return lists.DoAtOnce(ctx, 1, slices.Concat(late, extras), run)
}

func (s set[T]) replace(old, object T) error {
	if err := s.drop(old); err != nil {
		return err
	}
	return s.add(object)
}

type tableConstraints struct{ want, have []catalog.Constraint }

// readConstraints asks the source only about a table that is not known from the pass before.
func (p *pass) readConstraints(ctx context.Context, table catalog.TableName, known bool) (tableConstraints, error) {
	both := p.earlier[table].constraints
	var err error
	if !known {
		both.want, err = p.source.Constraints(ctx, table)
	}
	if err == nil && (!known || len(both.want)+len(both.have) > 0) {
		both.have, err = p.target.Constraints(ctx, table)
	}
	if err != nil {
		return tableConstraints{}, err
	}
	return both, nil
}

func (p *pass) copyConstraints(ctx context.Context, _ []string) error {
	var want, have []catalog.Constraint
	for _, both := range p.constraints {
		want, have = append(want, both.want...), append(have, both.have...)
	}
	return set[catalog.Constraint]{
		kind: "constraint",
		name: func(c catalog.Constraint) string { return catalog.FoldName(c.Name) + " of " + c.Table.String() },
		add:  func(c catalog.Constraint) error { return p.target.AddConstraint(ctx, c) },
		drop: func(c catalog.Constraint) error { return p.target.DropConstraint(ctx, c.Table, c.Name) },
		late: func(c catalog.Constraint) bool { return c.Kind == catalog.ForeignKey },
	}.reconcile(ctx, p, want, have)
}

func (p *pass) functions(ctx context.Context, databases []string) error {
	var both [2][]*catalog.Function
	for i, list := range []func(context.Context) ([]*catalog.Function, error){p.source.AllFunctions, p.target.AllFunctions} {
		all, err := list(ctx)
		if err != nil {
			return err
		}
		for _, f := range all {
			if f.Name = catalog.FoldName(f.Name); slices.Contains(databases, f.Database) {
				both[i] = append(both[i], f)
			}
		}
	}
	return set[*catalog.Function]{
		kind: "function",
		name: func(f *catalog.Function) string { return f.Database + "." + f.Name },
		add:  func(f *catalog.Function) error { return p.target.CreateFunction(ctx, f) },
		drop: func(f *catalog.Function) error { return p.target.DropFunction(ctx, f.Database, f.Name) },
	}.reconcile(ctx, p, both[0], both[1])
}

// roles leaves alone those that only the target has, which may serve its other databases.
func (p *pass) roles(ctx context.Context, _ []string) error {
	names, err := p.source.RoleNames(ctx)
	if err != nil {
		return err
	}
	present, err := p.target.RoleNames(ctx)
	if err != nil {
		return err
	}
	for _, name := range without(names, present) {
		if err := p.fixOne("role", missing, name, func() error { return p.target.CreateRole(ctx, catalog.Role{Name: name}) }); err != nil {
			return err
		}
	}
	var want, have []catalog.Membership
	for _, name := range names {
		members, err := p.source.Members(ctx, name)
		if want = append(want, members...); err == nil && slices.Contains(present, name) {
			members, err = p.target.Members(ctx, name)
			have = append(have, members...)
		}
		if err != nil {
			return err
		}
	}
	return set[catalog.Membership]{
		kind: "role member",
		name: func(m catalog.Membership) string { return fmt.Sprintf("%s in %s", m.Member(), m.Role) },
		add:  func(m catalog.Membership) error { return p.target.GrantRole(ctx, m) },
		drop: func(m catalog.Membership) error { return p.target.RevokeRole(ctx, m.Role, m.Member()) },
	}.reconcile(ctx, p, want, have)
}

func (p *pass) privileges(ctx context.Context, databases []string) error {
	var both [2][]catalog.Privilege
	for i, list := range []func(context.Context, catalog.Principal, catalog.Object) ([]catalog.Privilege, error){p.source.Privileges, p.target.Privileges} {
		all, err := list(ctx, catalog.Principal{}, catalog.Object{})
		if err != nil {
			return err
		}
		for _, v := range all {
			v.Object, v.Grant.Privilege = v.Object.Fold(), strings.ToUpper(v.Grant.Privilege)
			// Every metastore gives its admin role everything.
			global := v.Object.Type == catalog.ObjectGlobal && len(p.Databases) == 0 && v.Grantee() != catalog.Principal{Name: catalog.AdminRole, Type: catalog.PrincipalRole}
			if global || slices.Contains(databases, v.Object.Database) && !p.skipped[v.Object.TableName()] {
				both[i] = append(both[i], v)
			}
		}
	}
	return set[catalog.Privilege]{
		kind: "privilege",
		name: func(v catalog.Privilege) string {
			return fmt.Sprintf("%s on %s to %s from %q", v.Grant.Privilege, v.Object, v.Grantee(), v.Grant.Grantor)
		},
		add:  func(v catalog.Privilege) error { return p.target.Grant(ctx, []catalog.Privilege{v}) },
		drop: func(v catalog.Privilege) error { return p.target.Revoke(ctx, []catalog.Privilege{v}) },
	}.reconcile(ctx, p, both[0], both[1])
}
