package engine

import (
	"slices"
	"strings"

	"github.com/cuboid-db/cuboid/internal/registry"
	"github.com/cuboid-db/cuboid/rewrite"
)

// lift makes parameters of the literals in the query's filters, so that it shares a plan with others of its shape.
// A literal that a cube's definition has too stays, since the match may turn on it.
func (a *attempt) lift() {
	if a.literal || !a.mode.binds() || a.query != a.text || len(a.query) > keptAnalysisBytes ||
		len(a.bind.Parameters) > 0 || len(a.bind.ParameterFormatCodes) > 0 || a.readAs != a.session.readings() {
		return
	}
	lifted := rewrite.Lift(a.query, func(literal string) bool {
		return slices.ContainsFunc(a.cubes, func(c *registry.Cube) bool { return strings.Contains(c.Command.Body.SQL, literal) })
	})
	if lifted == nil {
		return
	}
	if general := a.session.engine.analyse(lifted.SQL); general.refusal == nil && general.Form == rewrite.Select && !general.unliftable.Load() {
		a.lifted, a.query, a.bind.Parameters = lifted, lifted.SQL, lifted.Values
	}
}

var errUnliftable = refused{rewrite.Refuse(rewrite.UnsupportedSQL, "the statement's literals cannot be parameters")}

// judgeLifted refuses a plan for lifted literals that may not be as good, or mean the same, as one for the query as written.
func (a *attempt) judgeLifted(plan *rewrite.Plan) error {
	switch f := a.findings; {
	case a.lifted == nil:
		return nil
	case a.bound && len(f.description.params) > 0: // its Parse declared some, which its Bind lacks
		return errUnliftable
	case rewrite.LiftableTypes(f.types) && plan.OnlyFiltered(len(a.lifted.Values)) && f.description.notices == nil: // a notice would point into the wrong text
		return nil
	}
	a.written.unliftable.Store(true)
	return errUnliftable
}

// ofAnyWording are the reasons for which a cube would also refuse the query with its literals.
var ofAnyWording = []rewrite.Reason{
	disabled, serializable, stale, unbuilt, otherVersion, noPrivilege, rowSecurity, distrusted, untested, inexact, rewrite.TooLarge,
}

// mayOweToLifting reports whether the query as written might be served after all, or refused in other words.
func (a *attempt) mayOweToLifting(refusal *rewrite.Refusal) bool {
	return a.lifted != nil && refusal != nil && refusal != drawn && refusal != lockedOut &&
		(len(a.cubes) > 1 || !slices.Contains(ofAnyWording, refusal.Reason))
}

// asWritten returns the query with its literals.
func (a *attempt) asWritten() string {
	if a.lifted != nil {
		return a.text
	}
	return a.query
}
