package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/lists"
)

// Privilege is a privilege with what only the server knows of it.
type Privilege struct {
	catalog.Privilege
	// ID is set on one that was read.
	ID int64
	// Partition is the name that stands for the object's values.
	Partition string
}

const selectGrants = `SELECT g.id, object_type, coalesce(t.database, g.database), coalesce(t.name, ''), partition, column_name,
		principal, principal_type, privilege, granted, grantor, grantor_type, grant_option, authorizer
	FROM grants g LEFT JOIN LATERAL (SELECT database, name FROM tables WHERE id = g.table_id OFFSET 0) t ON true WHERE `

// byAge is the order of ids, in a form that keeps PostgreSQL from walking the primary key for it.
const byAge = ` ORDER BY g.id + 0`

func scanPrivilege(row pgx.CollectableRow) (p Privilege, err error) {
	o, g := &p.Object, &p.Grant
	err = row.Scan(&p.ID, &o.Type, &o.Database, &o.Table, &p.Partition, &o.Column,
		&p.Principal, &p.PrincipalType, &g.Privilege, &g.CreateTime, &g.Grantor, &g.GrantorType, &g.GrantOption, &p.Authorizer)
	if o.Catalog = catalog.DefaultCatalog; err == nil && p.Partition != "" {
		_, o.Values, err = catalog.ParsePartitionName(p.Partition)
	}
	return p, err
}

// Privileges returns privileges, oldest first. They are narrowed by as much as is set of the grantee and of the
// object's type, database and table.
func (s *Store) Privileges(ctx context.Context, grantee catalog.Principal, object catalog.Object) ([]Privilege, error) {
	var q query
	q.add(selectGrants, q.arg(object.Type), "::integer IN (0, object_type)")
	switch {
	case object.Type == catalog.ObjectGlobal || object.Type == catalog.ObjectDatabase && object.Database != "":
		q.add(" AND table_id = 0 AND partition = '' AND g.database = ", q.arg(object.Database))
	case object.Database != "":
		q.add(" AND table_id = (SELECT id FROM tables WHERE database = ", q.arg(object.Database), " AND name = ", q.arg(object.Table), ")")
	}
	if grantee.Name != "" {
		principal := "principal"
		if object.Database != "" {
			principal += " || ''" // the object's index is the better one
		}
		q.add(" AND ", principal, " = ", q.arg(grantee.Name), " AND ", q.arg(grantee.Type), "::integer IN (0, principal_type)")
	}
	return readAll(ctx, s, scanPrivilege, q.sql.String()+byAge, q.args...)
}

// Privileges returns, oldest first, the global privileges and those on databases and within tables.
func (tx *Tx) Privileges(databases []string, tables []int64) ([]Privilege, error) {
	return collect(tx, scanPrivilege, selectGrants+`table_id = ANY ($2) OR table_id = 0 AND partition = '' AND g.database = ANY ($1::text[] || ''::text)`+byAge,
		databases, tables)
}

// InsertPrivileges adds privileges on objects that are locked, in use or just inserted.
func (tx *Tx) InsertPrivileges(all []Privilege) {
	if len(all) == 0 {
		return
	}
	tx.exec(`INSERT INTO grants (table_id, database, object_type, partition, column_name,
			principal, principal_type, privilege, granted, grantor, grantor_type, grant_option, authorizer)
		SELECT coalesce((SELECT id FROM tables WHERE database = u.db AND name = u.tbl), 0), CASE u.tbl WHEN '' THEN u.db ELSE '' END,
			type, part, col, who, who_type, what, at, by, by_type, option, authorizer
		FROM unnest($1::text[], $2::text[], $3::integer[], $4::text[], $5::text[], $6::text[], $7::integer[],
			$8::text[], $9::integer[], $10::text[], $11::integer[], $12::boolean[], $13::text[]
		) u (db, tbl, type, part, col, who, who_type, what, at, by, by_type, option, authorizer)`,
		lists.Map(all, func(p Privilege) string { return p.Object.Database }),
		lists.Map(all, func(p Privilege) string { return p.Object.Table }),
		lists.Map(all, func(p Privilege) int32 { return int32(p.Object.Type) }),
		lists.Map(all, func(p Privilege) string { return p.Partition }),
		lists.Map(all, func(p Privilege) string { return p.Object.Column }),
		lists.Map(all, func(p Privilege) string { return p.Principal }),
		lists.Map(all, func(p Privilege) int32 { return int32(p.PrincipalType) }),
		lists.Map(all, func(p Privilege) string { return p.Grant.Privilege }),
		lists.Map(all, func(p Privilege) int32 { return p.Grant.CreateTime }),
		lists.Map(all, func(p Privilege) string { return p.Grant.Grantor }),
		lists.Map(all, func(p Privilege) int32 { return int32(p.Grant.GrantorType) }),
		lists.Map(all, func(p Privilege) bool { return p.Grant.GrantOption }),
		lists.Map(all, func(p Privilege) string { return p.Authorizer }))
}

// DeletePrivileges removes privileges.
func (tx *Tx) DeletePrivileges(ids []int64) { tx.exec(`DELETE FROM grants WHERE id = ANY ($1)`, ids) }

// RemoveGrantOptions keeps the grantees of privileges from passing them on.
func (tx *Tx) RemoveGrantOptions(ids []int64) {
	tx.exec(`UPDATE grants SET grant_option = false WHERE id = ANY ($1)`, ids)
}
