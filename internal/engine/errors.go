package engine

import (
	"context"
	"errors"
	"log/slog"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/cuboid-db/cuboid/cubestore"
	"github.com/cuboid-db/cuboid/proxy"
	"github.com/cuboid-db/cuboid/rewrite"
)

// asRefusal tells an error that the client must get from one that only stops the attempt.
func (a *attempt) asRefusal(ctx context.Context, err error) (*rewrite.Refusal, error) {
	pgErr, fromPostgres := errors.AsType[*pgconn.PgError](err)
	if r, ok := errors.AsType[refused](err); ok {
		return r.Refusal, nil
	}
	switch {
	case ctx.Err() != nil:
		return nil, interrupted(ctx)
	case errors.Is(err, context.DeadlineExceeded):
		return nil, canceled("statement timeout")
	case fromPostgres && pgErr.Code == "42501":
		return rewrite.Refuse(noPrivilege, "the role lacks a privilege"), nil
	case fromPostgres && pgErr.Code == "55P03":
		return lockedOut, nil
	case fromPostgres && strings.Contains(pgErr.Message, rewrite.CutMarker):
		return rewrite.Refuse(coarseBuckets, "a join compares a time with values that cut through the cube's buckets of it").
			WithHint("Give the cube a finer time bucket, or one in the session's time zone."), nil
	case fromPostgres && pgErr.Code != codeCanceled: // the message may quote a value, so it is not kept
		return rewrite.Refuse(probeFailed, "a probe failed with SQLSTATE %s", pgErr.Code).
			WithHint("The statement is invalid, or an expression fails on a dimension value that another filter excludes."), nil
	case errors.Is(err, cubestore.ErrTooLarge):
		return rewrite.Refuse(rewrite.TooLarge, "the query has too many groups or changed rows for the memory budget"), nil
	case errors.Is(err, cubestore.ErrCorrupt):
		return damaged, nil
	case errors.Is(err, cubestore.ErrInexact):
		return rewrite.Refuse(inexact, "a sum holds values near the limits of its type, or ids must be compared that only Postgres can tell apart"), nil
	case err != nil && !fromPostgres && !a.link.lost: // which is also how the store reports a panic
		return refuseFault(a.session.engine.log, slog.Any("error", err)), nil
	}
	return nil, err
}

const codeCanceled = "57014"

func canceled(why string) *pgconn.PgError {
	return &pgconn.PgError{Severity: "ERROR", Code: codeCanceled, Message: "canceling statement due to " + why}
}

func interrupted(ctx context.Context) error {
	if cause := context.Cause(ctx); !errors.Is(cause, proxy.ErrCanceled) {
		return cause
	}
	return canceled("user request")
}

// refused carries a refusal up through functions that return errors.
type refused struct{ *rewrite.Refusal }

func (r refused) Error() string { return r.String() }

// splitRefusal tells a refusal, after which the link is still in order, from any other error.
func splitRefusal(err error) (*rewrite.Refusal, error) {
	if r, ok := errors.AsType[refused](err); ok {
		return r.Refusal, nil
	}
	return nil, err
}
