package service

import (
	"context"
	"maps"
	"slices"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/store"
)

// RefreshPrivileges makes wanted the privileges that an authorizer has given on a database, on a table,
// or on all the columns of a table. Those that it had given already keep their times. An empty
// authorizer stands for all.
func (s *Service) RefreshPrivileges(ctx context.Context, object catalog.Object, authorizer string, wanted []catalog.Privilege) error {
	object = object.Fold()
	if !slices.Contains([]catalog.ObjectType{catalog.ObjectDatabase, catalog.ObjectTable, catalog.ObjectColumn}, object.Type) || object.Column != "" {
		return catalog.Errorf(catalog.ErrMeta, "privileges are refreshed for a database, a table or all of a table's columns, not for %s", object)
	}
	covers := func(o catalog.Object) bool {
		return o.Type == object.Type && o.TableName() == object.TableName() && o.Values == nil
	}
	grantees := make([]catalog.Principal, len(wanted))
	for i, p := range wanted {
		if grantees[i] = p.Grantee(); !covers(p.Object.Fold()) {
			return catalog.Errorf(catalog.ErrMeta, "a privilege on %s is not part of the refresh", p.Object.Fold())
		}
	}
	return s.update(ctx, func(c *change) error {
		if err := c.lockRoles(grantees...); err != nil {
			return err
		}
		// The first only names the object, which must be locked even if nothing is wanted.
		all, existing, err := c.lockPrivileges(append([]catalog.Privilege{{Object: object, Grant: catalog.Grant{Privilege: "ALL"}}}, wanted...))
		if err != nil {
			return err
		}
		given := slices.DeleteFunc(slices.Concat(slices.Collect(maps.Values(existing))...), func(p store.Privilege) bool {
			return !covers(p.Object) || authorizer != "" && p.Authorizer != authorizer
		})
		c.replacePrivileges(given, all[1:], authorizer)
		return nil
	})
}

func (c *change) replacePrivileges(given, wanted []store.Privilege, authorizer string) {
	type identity struct {
		grantKey
		grantor string
		option  bool
	}
	identify := func(p store.Privilege) identity { return identity{keyOf(p), p.Grant.Grantor, p.Grant.GrantOption} }
	stays := map[identity]bool{}
	for _, p := range given {
		stays[identify(p)] = false
	}
	var added []store.Privilege
	for _, p := range wanted {
		if _, known := stays[identify(p)]; !known {
			if authorizer != "" {
				p.Authorizer = authorizer // or the next refresh would not find it
			}
			added = append(added, p)
		}
		stays[identify(p)] = true
	}
	var revoked []int64
	for _, p := range given {
		if !stays[identify(p)] {
			revoked = append(revoked, p.ID)
		}
	}
	c.DeletePrivileges(revoked)
	c.InsertPrivileges(added)
}
