package build

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/rewrite"
)

// A study is a definition, checked against the database as it is now.
type study struct {
	stored   *catalog.Definition
	command  *rewrite.Command
	method   method
	basis    registry.Basis
	family   *catalog.Family
	code     *catalog.Code
	approval string

	flattened   []rewrite.Expression
	expressions catalog.Expressions
	findings    *catalog.Findings
	cube        *rewrite.Cube
}

// errUnapproved stops a rebuild that nobody ordered from running somebody's new code as the upstream role.
var errUnapproved = &pgconn.PgError{Severity: "ERROR", Code: "55000",
	Message: "a view, function, cast or column type behind the cube has changed; review it, then run REFRESH CUBE"}

// study checks a definition. Unless an administrator ordered it, it runs no code that is new since one last did.
func (j *Job) study(ctx context.Context, d *catalog.Definition, ordered bool) (*study, error) {
	command, err := rewrite.ParseCommand(d.SQL)
	if err != nil {
		return nil, err
	}
	s := &study{stored: d, command: command}
	definition, err := s.resolve(ctx, j.admin)
	if err == nil && !ordered && s.approval != d.Approval {
		return nil, errUnapproved
	}
	if err == nil {
		err = s.examine(ctx, j.admin, definition)
	}
	return s, s.locate(err)
}

// resolve finds what the definition's names stand for.
func (s *study) resolve(ctx context.Context, admin *catalog.Admin) (*rewrite.Definition, error) {
	draft, err := rewrite.NewDraft(s.command)
	if err != nil {
		return nil, err
	}
	if admin.Dialect.OldGrammar && rewrite.NeedsBrackets(s.command.Body.SQL) {
		return nil, &rewrite.Error{Code: "0A000", Message: "this server may group the definition's operators otherwise than Cuboid does", Hint: rewrite.BracketsHint}
	}
	if err := admin.Validate(ctx, s.stored.SearchPath, s.command.Body.SQL); err != nil {
		return nil, s.fromPostgres(err)
	}
	if s.basis.Tables, err = findTables(ctx, admin, s.stored.SearchPath, draft.Uses.Relations); err != nil {
		return nil, err
	}
	d, err := draft.Define(s.basis.Tables)
	if err != nil {
		return nil, err
	}
	if s.family, err = admin.Family(ctx, oidsOf(d.Tables)); err != nil {
		return nil, err
	}
	if err := s.checkSources(ctx, admin); err != nil {
		return nil, err
	}
	named, err := s.checkNames(ctx, admin, d)
	if err != nil {
		return nil, err
	}
	if s.code, err = admin.Code(ctx, named, s.family); err != nil {
		return nil, err
	}
	approved := sha256.New()
	fmt.Fprint(approved, s.code.Text, s.command.Option(rewrite.VersionQuery).Value)
	for _, t := range d.Sources() {
		for _, c := range d.UsedColumns(t.OID) {
			fmt.Fprint(approved, t.Name, c.Name, c.Type)
		}
	}
	s.approval = hex.EncodeToString(approved.Sum(nil))
	return d, nil
}

// checkSources makes sure that the family can be read, and that its changes can be noticed.
func (s *study) checkSources(ctx context.Context, admin *catalog.Admin) error {
	s.method = methodOf(s.command, admin.Dialect)
	s.basis.Foreign, s.basis.Stored = s.family.HasForeign(), s.method == byStorage
	err := s.family.Check(s.method == byTriggers)
	if err == nil {
		err = admin.CheckRights(ctx, s.family, s.method == byTriggers)
	}
	if err == nil && s.basis.Stored {
		err = admin.CheckStorage(ctx, s.family)
	}
	if err != nil {
		return err
	}
	return admin.CheckViews(ctx, s.family)
}

func oidsOf(tables []*rewrite.Table) []uint32 {
	oids := []uint32{}
	for _, t := range tables {
		for _, source := range t.Sources() {
			oids = append(oids, source.OID)
		}
	}
	return oids
}

func findTables(ctx context.Context, admin *catalog.Admin, path []string, names []rewrite.Name) ([]*rewrite.Table, error) {
	var tables []*rewrite.Table
	for _, name := range names {
		found, err := admin.Table(ctx, path, name.SQL())
		if err != nil {
			return nil, err
		}
		if found.OID == 0 { // a CTE
			continue
		}
		t := &rewrite.Table{Written: name, Name: rewrite.Name{Schema: found.Schema, Name: found.Name}, OID: found.OID, View: found.ViewQuery != ""}
		for i, column := range found.Columns {
			t.Columns = append(t.Columns, rewrite.Column{Name: column, Type: found.Types[i], TypeOID: found.TypeOIDs[i], Virtual: found.Virtual[i], NotNull: found.NotNull[i]})
		}
		tables = append(tables, t)
	}
	return tables, nil
}

// resolutions returns what each of some names stands for.
func resolutions(meanings catalog.Meanings, names []rewrite.Name, path []string) map[string]string {
	all := map[string]string{}
	for _, name := range names {
		all[name.SQL()] = meanings.Resolution(name.Schema, name.Name, path)
	}
	return all
}

// checkNames makes sure that the aggregates are Postgres's own and that nothing else is one. It returns what the names may stand for.
func (s *study) checkNames(ctx context.Context, admin *catalog.Admin, d *rewrite.Definition) (catalog.Meanings, error) {
	meanings, err := admin.Meanings(ctx, d.Uses.Words())
	if err != nil {
		return nil, err
	}
	path := s.stored.SearchPath
	s.basis.Resolutions = resolutions(meanings, d.Uses.Names, path)
	named := meanings.Implicit(d.ReadsUserTypes())
	for _, name := range d.Uses.Names {
		found := meanings.Of(name.Schema, name.Name, path)
		if named = append(named, found...); rewrite.IsAggregateName(name.Name) && found.RedefinesAggregate() {
			return nil, &rewrite.Error{Code: "42725", Message: name.Name + " is redefined on the search path",
				Hint: "Write pg_catalog." + name.Name + " for the aggregate of Postgres, here and in your queries."}
		}
	}
	for _, call := range d.Calls {
		switch found := meanings.Of(call.Name.Schema, call.Name.Name, path); {
		case !found.Scalar():
			return nil, rewrite.UnsupportedMeasure(call.Name.Name, call.Offset)
		case found.Stability() == catalog.Volatile:
			return nil, notImmutable(call.Name.Name+"()", call.Offset)
		}
	}
	return named, nil
}

// examine has Postgres judge the definition's expressions, which may run them.
func (s *study) examine(ctx context.Context, admin *catalog.Admin, d *rewrite.Definition) error {
	var err error
	s.expressions.Path = s.stored.SearchPath
	if s.expressions.Columns, s.flattened, err = d.Flatten(); err != nil {
		return err
	}
	for _, e := range s.flattened {
		s.expressions.Each = append(s.expressions.Each, e.SQL)
	}
	if s.expressions.Typed, err = d.TypesSQL(); err != nil {
		return err
	}
	if s.findings, err = admin.Examine(ctx, s.expressions, s.family); err != nil {
		return err
	}
	s.basis.FormatsFloats = s.findings.FormatsFloats || s.code.HasFunctions()
	for _, t := range s.findings.Types {
		s.basis.Facts.Types = append(s.basis.Facts.Types, rewrite.Type(t))
	}
	s.basis.Facts.Partition = -1
	if s.cube, err = rewrite.NewCube(d, s.basis.Facts); err != nil {
		return err
	}
	travelsAsText := func(f rewrite.Field) bool { return f.Type.AsText && catalog.MayHoldFloats(f.Type.OID) }
	if admin.Dialect.RoundsFloats && (s.findings.FormatsFloats || slices.ContainsFunc(s.cube.Fields, travelsAsText)) {
		return &rewrite.Error{Code: "0A000", Message: "on this server, a cube cannot hold floats as text, in arrays or in rows", Hint: "Cast them to numeric first."}
	}
	dim, err := s.cube.PartitionCandidate()
	if registry.SchemaOf(s.cube).Splittable() {
		s.partitionBy(dim)
	}
	return err
}

func (s *study) partitionBy(dim int) { s.basis.Facts.Partition, s.cube.Partition = dim, dim }
