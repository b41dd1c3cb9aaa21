package engine

import (
	"context"
	"slices"
	"strings"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/rewrite"
)

// judgeSession refuses what no cube could serve in this session.
func (a *attempt) judgeSession() *rewrite.Refusal {
	f, uses := a.findings, &a.analysis.Uses
	switch {
	case !f.Enabled:
		return rewrite.Refuse(disabled, "cuboid.enabled is off").WithHint("SET cuboid.enabled = on.")
	case f.Isolation == "serializable":
		return rewrite.Refuse(serializable, "a serializable transaction needs the locks that reading the rows takes").
			WithHint("Run reports in repeatable read.")
	case !f.UsualSyntax, !f.UsualText && a.analysis.Form == rewrite.Copy, a.views != nil && !a.castsToTextExactly():
		return refuseSettings()
	case f.OldGrammar && rewrite.NeedsBrackets(a.query):
		return rewrite.Refuse(rewrite.UnsupportedSQL, "this server may group the statement's operators otherwise than Cuboid does").WithHint(rewrite.BracketsHint)
	case len(f.types) != len(a.bind.Parameters) || len(f.types) < a.analysis.Params,
		len(a.bind.ParameterFormatCodes) > 1 && len(a.bind.ParameterFormatCodes) != len(f.types):
		return rewrite.Refuse(probeFailed, "the statement is given the wrong number of parameters")
	case uses.ClockLiteral && a.parsedEarlier || uses.DatedLiteral && a.readAs != a.session.readings():
		return rewrite.Refuse(frozenLiteral, "a date in the statement was read when it was prepared, and would read differently now").
			WithHint("Prepare it again, and write current_date or now() in place of 'today' or 'now'.")
	}
	for _, name := range uses.Names {
		if f.OldArithmetic && rewrite.IsSpreadName(name.Name) {
			return rewrite.Refuse(inexact, "this server rounds %s otherwise than a cube would", name.Name)
		}
		meanings := f.meanings.Of(name.Schema, name.Name, f.Path)
		if rewrite.IsAggregateName(name.Name) && meanings.RedefinesAggregate() {
			return rewrite.Refuse(redefined, "%s is redefined on the search path", name.Name).
				WithHint("Write pg_catalog.%s for the aggregate of Postgres.", name.Name)
		}
		if slices.ContainsFunc(meanings, func(m catalog.Meaning) bool { return !m.Executable }) {
			return rewrite.Refuse(noPrivilege, "the role may not call every function named %s", name.Name)
		}
	}
	if a.stability(uses) == catalog.Volatile {
		return rewrite.Refuse(volatile, "the statement may call a volatile function, by name or through an implicit cast").
			WithHint("If the function is yours and has no side effects, declare it STABLE or IMMUTABLE.")
	}
	return nil
}

// castsToTextExactly reports whether any value survives being cast to text and back. Only ISO dates print zones unambiguously.
func (a *attempt) castsToTextExactly() bool {
	return a.findings.UsualText && strings.HasPrefix(a.session.readings().dateStyle, "ISO")
}

func refuseSettings() *rewrite.Refusal {
	return rewrite.Refuse(unusualSettings, "the session reads SQL or casts to text in an unusual way").
		WithHint("Reset array_nulls, transform_null_equals, bytea_output and quote_all_identifiers, and set extra_float_digits to 3.")
}

// stability returns the worst among the objects that some SQL may use.
func (a *attempt) stability(uses *rewrite.Uses) catalog.Stability {
	f := a.findings
	worst := a.implicitCasts().Stability()
	for _, name := range uses.Names {
		worst = max(worst, f.meanings.Of(name.Schema, name.Name, f.Path).Stability())
	}
	return worst
}

func (a *attempt) implicitCasts() catalog.Meanings {
	f := a.findings
	if !slices.ContainsFunc(f.meanings, func(m catalog.Meaning) bool { return m.Kind == "cast" }) {
		return nil
	}
	known := a.cubes.tables()
	return f.meanings.Implicit(slices.ContainsFunc(a.cubes, func(c *registry.Cube) bool { return c.Model.ReadsUserTypes() }) ||
		slices.ContainsFunc(f.Relations, func(r catalog.Relation) bool { return r.OID != 0 && !slices.Contains(known, r.OID) }) ||
		slices.ContainsFunc(f.types, func(oid uint32) bool { return oid >= catalog.FirstUserOID }))
}

func (a *attempt) relation(name rewrite.Name) catalog.Relation {
	return a.findings.Relations[slices.Index(a.analysis.Uses.Relations, name)]
}

// judgeBlock refuses a block whose cube does not hold the rows that this session would read.
func (a *attempt) judgeBlock(b *rewrite.Block) *rewrite.Refusal {
	f, cube := a.findings, a.cubes.of(b.Cube)
	name, status := b.Cube.Name, f.statuses[cube]
	refresh := func(r *rewrite.Refusal) *rewrite.Refusal { return r.WithHint("Run REFRESH CUBE %s.", name) }
	for written, table := range b.Relations() {
		switch relation := a.relation(written); {
		case relation.OID != table.OID:
			return rewrite.Refuse(otherTable, "in this session, %s is not the table that cube %s was built on", written.Name, name).
				WithHint("Check the search path. If the table was replaced, run REFRESH CUBE %s.", name)
		case relation.RowSecurity:
			return rewrite.Refuse(rowSecurity, "row security applies to %s", written.Name)
		}
	}
	switch {
	case status.Generation != cube.Generation:
		return refresh(rewrite.Refuse(otherVersion, "this snapshot does not show the build of cube %s that this proxy holds", name))
	case !status.Enabled:
		return rewrite.Refuse(disabled, "cube %s is switched off, or not yet built", name).WithHint("ALTER CUBE %s SET (enabled = on).", name)
	case status.Distrusted || cube.Distrusted.Load():
		return refresh(rewrite.Refuse(distrusted, "an answer from cube %s differed from the database's", name))
	case status.Untested != "":
		return rewrite.Refuse(untested, "%s", status.Untested).WithHint("Run cuboid doctor, which repeats it.")
	case status.Altered:
		return refresh(rewrite.Refuse(stale, "a table, function or type behind cube %s was altered", name))
	case status.AllChanged():
		return refresh(rewrite.Refuse(stale, "a write since the last refresh may have changed any segment of cube %s", name))
	case !status.Executable:
		return rewrite.Refuse(noPrivilege, "the role may not call every function behind cube %s", name)
	case !f.UsualText && (b.Cube.MayFormat() && (cube.FormatsFloats || !f.OnlyRounds) || b.Respelled):
		return refuseSettings()
	}
	if b.Builtins != nil && a.hasUserCode(b.Builtins, f.meanings.Implicit(false)) {
		return rewrite.Refuse(redefined, "a function, operator or cast that must be Postgres's own may be user-defined")
	}
	for _, used := range a.analysis.Uses.Names {
		built, ok := cube.Resolutions[used.SQL()]
		if !ok && b.Respelled {
			built, ok = b.Cube.Spellings.Resolutions[used.SQL()]
		}
		if ok && built != f.meanings.Resolution(used.Schema, used.Name, f.Path) {
			return refuseRedefined(used, b.Cube)
		}
	}
	return nil
}

// hasUserCode reports whether some names or casts may stand for code that an ordinary role wrote.
func (a *attempt) hasUserCode(names []rewrite.Name, casts catalog.Meanings) bool {
	f := a.findings
	return casts.HasUserCode() || slices.ContainsFunc(names, func(n rewrite.Name) bool { return f.meanings.Of(n.Schema, n.Name, f.Path).HasUserCode() })
}

func refuseRedefined(name rewrite.Name, cube *rewrite.Cube) *rewrite.Refusal {
	return rewrite.Refuse(redefined, "%s does not stand for what it did when cube %s was built", name.Name, cube.Name).
		WithHint("Check the search path. If the new meaning is wanted, run REFRESH CUBE %s.", cube.Name)
}

// judgePlan refuses a plan that took an aggregate or a set for a plain value.
func (a *attempt) judgePlan(plan *rewrite.Plan) *rewrite.Refusal {
	for _, call := range plan.Calls {
		if !a.findings.meanings.Of(call.Name.Schema, call.Name.Name, a.findings.Path).Scalar() {
			return rewrite.Refuse(rewrite.UnsupportedAggregate, "%s may be an aggregate or return a set", call.Name.Name)
		}
	}
	if slices.ContainsFunc(a.findings.meanings, func(m catalog.Meaning) bool { return m.Kind == "operator" && m.ReturnsSet }) {
		return rewrite.Refuse(rewrite.UnsupportedSQL, "an operator may return a set")
	}
	return nil
}

// judgePresent is for an old snapshot, which shows the catalogs as they were
// while Postgres acts on them as they are. Another connection sees the present.
func (a *attempt) judgePresent(ctx context.Context, cubes cubeSet) *rewrite.Refusal {
	changed := false
	refusal := a.askPresent(ctx, func(ctx context.Context, admin *catalog.Admin) error {
		if moment := a.findings.Moment; moment != "" && !a.link.cache.sighting.moved {
			if rows, err := admin.QuickRows(ctx, catalog.MomentSQL); err != nil || catalog.Moment(rows[0][0]) == moment {
				return err
			}
		}
		rows, err := admin.QuickRows(ctx, a.analysis.meaningsSQL)
		changed = catalog.ParseMeanings(rows).Digest() != a.findings.meanings.Digest()
		for i := 0; i < len(cubes) && err == nil; i++ {
			rows, err = admin.QuickRows(ctx, catalog.StatusSQL(cubes[i].ID))
			status := catalog.ParseStatus(rows)
			changed = changed || status.Altered || !status.Enabled || status.Distrusted || status.Generation != cubes[i].Generation ||
				status.Untested != "" || status.Layout != a.findings.statuses[cubes[i]].Layout && !a.findings.statuses[cubes[i]].Recent
		}
		if err == nil && a.views != nil {
			rows, err = admin.Rows(ctx, catalog.RevisionsSQL(a.views))
			changed = changed || !slices.EqualFunc(catalog.ParseViews(rows), a.views, func(now, then catalog.View) bool { return now.Revision == then.Revision })
		}
		return err
	})
	if refusal == nil && changed {
		return rewrite.Refuse(stale, "the catalogs have changed since this transaction took its snapshot")
	}
	return refusal
}

func (a *attempt) askPresent(ctx context.Context, work func(context.Context, *catalog.Admin) error) *rewrite.Refusal {
	if err := a.session.engine.present.use(ctx, a.session.client.Database(), work); err != nil {
		a.session.engine.log.Warn("cannot read the catalogs for a query", "error", err)
		return rewrite.Refuse(probeFailed, "the upstream role cannot read the catalogs")
	}
	return nil
}
