package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/cuboid-db/cuboid/catalog"
	"github.com/cuboid-db/cuboid/internal/build"
	"github.com/cuboid-db/cuboid/proxy"
	"github.com/cuboid-db/cuboid/rewrite"
)

// parseCommand reads a piece of kind Own.
func (m *message) parseCommand(p rewrite.Piece) (*rewrite.Command, error) {
	if !m.readsUTF8() && strings.ContainsFunc(p.SQL, func(r rune) bool { return r >= utf8.RuneSelf || r == '\\' }) {
		return nil, catalog.Problem("0A000", unusualText.Hint, "%s", unusualText.Detail)
	}
	c, err := rewrite.ParseCommand(p.SQL)
	return c, build.Locate(m.text, p.Offset, err)
}

// checkCommands is for a message that mixes Cuboid's commands with other statements.
func (m *message) checkCommands() error {
	for _, p := range m.pieces {
		if p.Kind != rewrite.Own {
			continue
		}
		c, err := m.parseCommand(p)
		if err != nil {
			return err
		}
		if c.ChangesCubes() {
			return notInTransaction(c)
		}
	}
	return nil
}

func notInTransaction(c *rewrite.Command) error {
	return catalog.Problem("25001", "Send it on its own, with autocommit on.", "%s cannot run inside a transaction block", c.Verb)
}

// runCommand answers one of Cuboid's commands in a simple query.
func (sc *script) runCommand(ctx context.Context, p rewrite.Piece) error {
	c, err := sc.parseCommand(p)
	if err != nil {
		return err
	}
	sc.out.release()
	l := sc.link
	if c.ChangesCubes() {
		if err := sc.change(ctx, sc.out.x, p, c, l.settle); err != nil {
			return err
		}
		sc.out.complete([]byte(c.Verb))
		return nil
	}
	if err := sc.bindReport(ctx, l, p, c, request{bind: pgproto3.Bind{DestinationPortal: resultPortal}}); err != nil {
		return err
	}
	description := l.describe('P', resultPortal)
	l.execute(resultPortal)
	if err := l.wait(); err != nil {
		return err
	}
	sc.out.describe(description.fields, nil)
	return sc.out.portal(l, reports[c.Verb].tag)
}

// bindCommand answers one of Cuboid's commands in the extended protocol.
func (m *message) bindCommand(ctx context.Context, l *link, bind *pgproto3.Bind) (*proxy.Portal, error) {
	p := m.pieces[0]
	c, err := m.parseCommand(p)
	if err != nil {
		return nil, err
	}
	portal := &proxy.Portal{ReadOnly: true}
	if c.ChangesCubes() {
		if l.x.State() != proxy.Idle {
			return nil, notInTransaction(c)
		}
		l.bind(bind) // the stand-in, which does nothing
		portal.Tag = string(c.Verb)
		portal.Run = func(ctx context.Context, x *proxy.Exchange) error {
			return m.change(ctx, x, p, c, func() error { return nil })
		}
	} else if portal.Tag, err = reports[c.Verb].tag, m.bindReport(ctx, l, p, c, request{bind: *bind, bound: true}); err != nil {
		return nil, err
	}
	return portal, l.wait()
}

// change carries out a command that ChangesCubes. It calls leave once it is done with the session.
func (m *message) change(ctx context.Context, x *proxy.Exchange, p rewrite.Piece, c *rewrite.Command, leave func() error) error {
	if state := x.State(); state == proxy.InBlock || state == proxy.Failed {
		return notInTransaction(c)
	}
	job := m.newJob(x, c)
	statement := build.Statement{Command: c, SQL: p.SQL}
	err := m.authorize(m.link(x), &statement)
	if err == nil {
		if err := leave(); err != nil {
			return err
		}
		err = m.engine.run(ctx, job, statement)
	}
	if err != nil {
		return m.asFailure(ctx, p, c, err)
	}
	m.engine.log.Info(strings.ToLower(string(c.Verb)), "database", job.Database, "cube", c.Name, "role", statement.Role)
	return nil
}

func (m *message) newJob(x conduit, c *rewrite.Command) *build.Job {
	return &build.Job{Config: m.engine.Config, Database: m.client.Database(), Name: c.Name, Notify: notifier(x)}
}

// asFailure turns a job's error into the client's.
func (m *message) asFailure(ctx context.Context, p rewrite.Piece, c *rewrite.Command, err error) error {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	switch {
	case ctx.Err() != nil:
		return interrupted(ctx)
	case !ok:
		return catalog.Problem("58000", "", "%s failed: %v", c.Verb, err)
	case pgErr.Position > 0:
		pgErr.Position += m.shift(p)
	}
	pgErr.Severity, pgErr.SeverityUnlocalized = "ERROR", "ERROR" // a FATAL was for the build's connection
	return pgErr
}

// notifier returns a function that sends the client a notice at once.
func notifier(x conduit) func(string) {
	return func(message string) {
		if client, ok := x.(*proxy.Exchange); ok {
			client.Reply(&pgproto3.NoticeResponse{Severity: "NOTICE", SeverityUnlocalized: "NOTICE", Code: "00000", Message: message})
			_ = client.Flush() // a lost client ends the command's context
		}
	}
}

func (e *Engine) run(session context.Context, job *build.Job, s build.Statement) (err error) {
	defer e.refresher.Wake(job.Database)
	if s.NeedsLock() {
		defer e.refresher.Yield(job.Database, job.Name)()
	}
	// Only a cancel undoes a first build. After a lost connection or a shutdown, it resumes.
	ctx, cancel := context.WithCancelCause(context.WithoutCancel(session))
	defer cancel(nil)
	defer context.AfterFunc(session, func() {
		if cause := context.Cause(session); errors.Is(cause, proxy.ErrCanceled) {
			cancel(cause)
		}
		cancel(build.ErrInterrupted)
	})()
	kind, _, _ := strings.Cut(strings.ToLower(string(s.Verb)), " ")
	report, end := e.Jobs.Start(job.Database, job.Name, kind)
	notify := job.Notify
	job.Notify = func(message string) {
		if strings.HasPrefix(message, "cube "+job.Name+": ") || strings.HasPrefix(message, "waiting for ") { // any other may quote an error
			report(message)
		}
		notify(message)
	}
	defer func() { end(err != nil && ctx.Err() == nil) }()
	return job.Run(ctx, s)
}

// requireAdministrator fails unless the session's role may give a command that is not for everyone.
func (m *message) requireAdministrator(l *link, verb rewrite.Verb) error {
	role := m.engine.Upstream.User
	allowed := l.run(statement{sql: catalog.AdministersSQL}, pgproto3.Bind{Parameters: [][]byte{[]byte(role)}})
	if err := l.wait(); err != nil {
		return err
	}
	if string(allowed.rows[0][0]) != "t" {
		return catalog.Problem("42501", fmt.Sprintf("Cubes are administered by superusers and members of role %q.", role),
			"permission denied to %s", strings.ToLower(string(verb)))
	}
	return nil
}

// authorize checks the session's role, and notes how the session reads the names in the command.
func (m *message) authorize(l *link, s *build.Statement) error {
	if err := m.requireAdministrator(l, s.Verb); err != nil {
		return err
	}
	var relations []rewrite.Name
	if s.Defines() {
		draft, err := rewrite.NewDraft(s.Command)
		if err == nil {
			relations, err = draft.Uses.Relations, draft.CheckSets()
		}
		if err != nil {
			return build.Locate(s.SQL, s.Body.Offset, err)
		}
	} else if s.Verb == rewrite.ExportCube {
		relations = []rewrite.Name{s.Target}
	}
	role, answer := l.once("SELECT CURRENT_USER"), l.once(catalog.NamesSQL(rewrite.Quoted(relations)))
	if err := l.wait(); err != nil {
		return err
	}
	s.Role = string(role.rows[0][0])
	session := catalog.ParseSession(answer.rows[0])
	s.SearchPath = lastingPath(session)
	for _, r := range session.Relations {
		s.Seen = append(s.Seen, r.OID)
	}
	return nil
}

// lastingPath returns a session's search path without its temporary schema, which no other connection has.
func lastingPath(s catalog.Session) []string {
	return slices.DeleteFunc(s.Path, func(schema string) bool { return strings.HasPrefix(schema, "pg_temp_") })
}
