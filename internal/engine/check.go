package engine

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/internal/registry"
)

// An environment is all that a statement's meaning depends on besides its text.
type environment struct {
	digest string
	types  []uint32 // of the parameters
}

// A lastRun is what a session remembers of a statement.
type lastRun struct {
	environment
	rendered *findings // if the proxy wrote its rows
}

// findings is what Postgres says about a statement in this session, at this moment.
type findings struct {
	catalog.Session
	environment
	meanings    catalog.Meanings
	statuses    map[*registry.Cube]catalog.Status
	vouchers    map[*registry.Cube]*voucher
	description *result // of the client's own statement
	complete    bool    // it has the meanings and statuses, and so its digest
}

// check asks, mostly in one round trip, all that must hold for some cubes to serve the request.
func (a *attempt) check(ctx context.Context, cubes cubeSet) error {
	if a.assumed != nil {
		return a.assume(cubes)
	}
	cache := a.link.cache
	last, known := cache.environments[a.analysis]
	guess := last.environment
	if !known {
		if err := a.learnTypes(&guess); err != nil {
			return err
		}
	}
	for {
		f, err := a.ask(ctx, cubes, guess)
		if err != nil {
			return err
		}
		if cache.environments == nil || len(cache.environments) >= keptStatements {
			cache.environments = map[*analysis]lastRun{}
		}
		cache.environments[a.analysis] = lastRun{environment: f.environment}
		// Postgres keeps a prepared statement's tables and literals when a new
		// table hides one, or a setting changes. So its answers count only if nothing did.
		if guess.digest == "" && slices.Equal(guess.types, f.types) || guess.digest == f.digest {
			a.findings = f
			return nil
		}
		a.link.dropAll()
		guess = environment{types: f.types}
	}
}

func (a *attempt) learnTypes(guess *environment) error {
	if guess.types = a.types; a.lifted == nil && (!a.bound || len(a.bind.Parameters) == 0) {
		return nil
	}
	_, typed := a.describeBoth("")
	err := a.link.wait()
	guess.types = typed.params
	return err
}

// describeOwn asks for the description of the client's statement, which also validates it.
func (a *attempt) describeOwn(scope string) *result {
	name := a.bind.PreparedStatement
	if !a.bound {
		name = a.link.prepare(a.ownStatement(scope))
	}
	description := a.link.describe('S', name)
	if a.own == nil || !a.own.complete {
		a.own = description
	}
	return description
}

// describeBoth also asks for a description that has the types of the attempt's parameters, which is mostly the same one.
func (a *attempt) describeBoth(scope string) (own, typed *result) {
	if own = a.describeOwn(scope); a.bound && a.lifted != nil {
		return own, a.link.describe('S', a.link.prepare(a.ownStatement(scope)))
	}
	return own, own
}

func (a *attempt) ownStatement(scope string) statement {
	switch {
	case a.lifted != nil:
		return statement{a.query, packTypes(a.lifted.Types), scope}
	case a.mode == onlyCompare:
		return statement{a.text, packTypes(a.types), scope}
	}
	return statement{sql: a.text, scope: scope}
}

func (a *attempt) ask(ctx context.Context, cubes cubeSet, guess environment) (*findings, error) {
	remembered := a.link.cache.sighting.mayServe(a.analysis.meaningsSQL, cubes)
	borrowing := !remembered && a.mayBorrow()
	q := a.inquire(cubes, guess, !remembered && !borrowing)
	if err := a.link.wait(); err != nil {
		return nil, err
	}
	f := a.findingsOf(q)
	if a.recall(f, cubes) || borrowing && a.borrow(ctx, f, cubes) {
		return f, nil
	}
	a.inquireOfCatalogs(q)
	if err := a.link.wait(); err != nil {
		return nil, err
	}
	a.readCatalogs(q, f)
	return f, nil
}

// An inquiry is the requests of one check.
type inquiry struct {
	cubes                       cubeSet
	scope                       string
	description, typed, session *result
	// These are nil unless it reads the catalogs.
	meanings *result
	statuses []*result
}

func (a *attempt) inquire(cubes cubeSet, guess environment, ofCatalogs bool) *inquiry {
	q := &inquiry{cubes: cubes, scope: guess.digest}
	q.description, q.typed = a.describeBoth(q.scope)
	// The gate comes first: it also locks the tables, so that what follows stays true.
	for _, gate := range slices.Compact([]string{a.written.Gate, a.analysis.Gate}) {
		a.link.run(statement{gate, packTypes(guess.types), q.scope}, pgproto3.Bind{Parameters: make([][]byte, len(guess.types))})
	}
	if q.session = a.link.query(a.analysis.sessionSQL); ofCatalogs {
		a.inquireOfCatalogs(q)
	}
	return q
}

func (a *attempt) inquireOfCatalogs(q *inquiry) {
	q.meanings = a.link.query(a.analysis.meaningsSQL)
	for _, c := range q.cubes {
		q.statuses = append(q.statuses, a.link.query(catalog.StatusSQL(c.ID)))
	}
}

// findingsOf reads the answers to an inquiry.
func (a *attempt) findingsOf(q *inquiry) *findings {
	if len(q.description.notices) > 0 { // only a Parse gives them, and the client is due them each time
		delete(a.link.cache.names, a.ownStatement(q.scope))
	}
	f := &findings{
		Session: catalog.ParseSession(q.session.rows[0]), description: q.description,
		statuses: map[*registry.Cube]catalog.Status{}, vouchers: map[*registry.Cube]*voucher{},
	}
	if f.types = a.types; a.lifted != nil || a.bound && a.types == nil {
		f.types = q.typed.params
	}
	if a.link.cache.sighting.follow(f.Session); q.meanings != nil {
		a.readCatalogs(q, f)
	}
	return f
}

func (a *attempt) readCatalogs(q *inquiry, f *findings) {
	for i, c := range q.cubes {
		f.statuses[c] = catalog.ParseStatus(q.statuses[i].rows)
	}
	a.addMeanings(f, catalog.ParseMeanings(q.meanings.rows))
	a.link.cache.sighting.keep(a.analysis.meaningsSQL, f)
}

// addMeanings completes findings that have their statuses.
func (a *attempt) addMeanings(f *findings, meanings catalog.Meanings) {
	f.meanings, f.complete = meanings, true
	f.digest = f.Digest + meanings.Digest() + packTypes(f.types, f.description.params) + string(f.description.raw)
	for _, v := range a.views {
		f.digest += packTypes([]uint32{v.OID})
	}
	if a.lifted != nil { // a prepared statement keeps its parameters' types when a column gets another, and its cubes a new build
		for _, c := range a.cubes {
			f.digest += c.Generation
		}
	}
}
