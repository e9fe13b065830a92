package server

import (
	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/metastore/internal/api"
)

// roleArgs are the arguments of grant_role, of which revoke_role has the first three.
type roleArgs struct {
	Role, Principal string
	PrincipalType   catalog.PrincipalType
	Grantor         string
	GrantorType     catalog.PrincipalType
	GrantOption     bool
}

type privilegeSetArgs struct {
	Object catalog.Object
	User   string
	Groups []string
}

type refreshArgs struct {
	Object     catalog.Object
	Authorizer string
	Request    api.PrivilegesRequest
}

// The methods that change something return true, or fail.
func grantMethods() []method {
	return []method{
		returning(api.GetRoleNames, func(c *call, _ *api.Void) ([]string, error) { return c.store.RoleNames(c.ctx) }),
		returning(api.CreateRole, request(func(c *call, role *catalog.Role) (bool, error) { return true, c.service.CreateRole(c.ctx, *role) })),
		returning(api.DropRole, request(func(c *call, name *string) (bool, error) { return true, c.service.DropRole(c.ctx, *name) })),

		returning(api.New("list_roles", api.Meta), func(c *call, p *catalog.Principal) ([]catalog.Role, error) { return c.service.RolesOf(c.ctx, *p) }),
		returning(api.New("get_role_grants_for_principal", api.Meta), request(func(c *call, p *catalog.Principal) (api.Response[[]catalog.Membership], error) {
			return response(c.service.Memberships(c.ctx, *p))
		})),
		returning(api.GetPrincipalsInRole, request(func(c *call, role *api.Request[string]) (api.Response[[]catalog.Membership], error) {
			return response(c.store.Members(c.ctx, role.Value))
		})),
		returning(api.GrantRevokeRole, request(changeRole)),
		returning(api.GrantRevokeRole.Twin("grant_role"), roleTwin(api.Grant)),
		returning(api.GrantRevokeRole.Twin("revoke_role"), roleTwin(api.Revoke)),

		returning(api.ListPrivileges, func(c *call, a *api.ListPrivilegesArgs) ([]catalog.Privilege, error) {
			return c.service.Privileges(c.ctx, catalog.Principal{Name: a.Principal, Type: a.PrincipalType}, localObject(a.Object))
		}),
		returning(api.New("get_privilege_set", api.Meta), func(c *call, a *privilegeSetArgs) (catalog.PrivilegeSet, error) {
			return c.service.PrivilegeSet(c.ctx, localObject(a.Object), a.User, a.Groups)
		}),
		returning(api.GrantRevokePrivileges, request(changePrivileges)),
		returning(api.GrantRevokePrivileges.Twin("grant_privileges"), request(privilegesTwin(api.Grant))),
		returning(api.GrantRevokePrivileges.Twin("revoke_privileges"), request(privilegesTwin(api.Revoke))),
		returning(api.GrantRevokePrivileges.Twin("refresh_privileges"), func(c *call, a *refreshArgs) (api.Response[bool], error) {
			return response(true, c.service.RefreshPrivileges(c.ctx, localObject(a.Object), a.Authorizer, localPrivileges(a.Request.Bag)))
		}),
	}
}

func localObject(o catalog.Object) catalog.Object {
	o.Database = databaseName(o.Catalog, o.Database)
	return o
}

func localPrivileges(bag api.PrivilegeBag) []catalog.Privilege {
	for i, p := range bag.Privileges {
		bag.Privileges[i].Object = localObject(p.Object)
	}
	return bag.Privileges
}

func unknownAction(action api.GrantAction) error {
	return catalog.Errorf(catalog.ErrMeta, "Unknown request type %d: it is neither a grant nor a revocation", action)
}

func changeRole(c *call, q *api.RoleRequest) (api.Response[bool], error) {
	m := catalog.Membership{
		Role: q.Role, Principal: q.Principal, PrincipalType: q.PrincipalType, GrantOption: q.GrantOption, Grantor: q.Grantor, GrantorType: q.GrantorType,
	}
	switch q.Action {
	case api.Grant:
		return response(true, c.service.GrantRole(c.ctx, m))
	case api.Revoke:
		return response(true, c.service.RevokeRole(c.ctx, m.Role, m.Member(), q.GrantOption))
	default:
		return response(false, unknownAction(q.Action))
	}
}

func roleTwin(action api.GrantAction) func(*call, *roleArgs) (bool, error) {
	return func(c *call, a *roleArgs) (bool, error) {
		done, err := changeRole(c, &api.RoleRequest{
			Action: action, Role: a.Role, Principal: a.Principal, PrincipalType: a.PrincipalType,
			Grantor: a.Grantor, GrantorType: a.GrantorType, GrantOption: a.GrantOption,
		})
		return done.Value, err
	}
}

func changePrivileges(c *call, q *api.PrivilegesRequest) (api.Response[bool], error) {
	privileges := localPrivileges(q.Bag)
	switch q.Action {
	case api.Grant:
		return response(true, c.service.Grant(c.ctx, privileges))
	case api.Revoke:
		return response(true, c.service.Revoke(c.ctx, privileges, q.OptionOnly))
	default:
		return response(false, unknownAction(q.Action))
	}
}

func privilegesTwin(action api.GrantAction) func(*call, *api.PrivilegeBag) (bool, error) {
	return func(c *call, bag *api.PrivilegeBag) (bool, error) {
		done, err := changePrivileges(c, &api.PrivilegesRequest{Action: action, Bag: *bag})
		return done.Value, err
	}
}
