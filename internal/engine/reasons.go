package engine

import (
	"github.com/cuboid-db/cuboid/rewrite"
)

// The reasons for passing through that only a session can give. docs/serving.md explains each.
const (
	disabled         rewrite.Reason = "disabled"
	stale            rewrite.Reason = "stale"
	otherVersion     rewrite.Reason = "other_version"
	untested         rewrite.Reason = "untested"
	unbuilt          rewrite.Reason = "unbuilt"
	lookupNotUnique  rewrite.Reason = "lookup_not_unique"
	otherTable       rewrite.Reason = "other_table"
	redefined        rewrite.Reason = "redefined"
	noPrivilege      rewrite.Reason = "no_privilege"
	rowSecurity      rewrite.Reason = "row_security"
	volatile         rewrite.Reason = "volatile"
	serializable     rewrite.Reason = "serializable"
	needsSnapshot    rewrite.Reason = "needs_snapshot"
	transactionState rewrite.Reason = "transaction_state"
	unusualSettings  rewrite.Reason = "unusual_settings"
	frozenLiteral    rewrite.Reason = "frozen_literal"
	probeFailed      rewrite.Reason = "probe_failed"
	inexact          rewrite.Reason = "inexact"
	coarseBuckets    rewrite.Reason = "coarse_buckets"
	internalError    rewrite.Reason = "internal_error"
	differentColumns rewrite.Reason = "different_columns"
	distrusted       rewrite.Reason = "distrusted"
)

var (
	notAggregate = rewrite.Refuse(rewrite.NotAggregate, "the statement has no GROUP BY, DISTINCT or aggregate")
	tooLong      = rewrite.Refuse(rewrite.TooLarge, "the statement is too long to be analysed")
	noCube       = rewrite.Refuse(rewrite.NoCube, "this proxy has no cube on the tables of this query").
			WithHint("Create one with CREATE CUBE. If cuboid.cubes lists one, this proxy is still building it.")
	damaged     = rewrite.Refuse(unbuilt, "a file of the cube is damaged, and will be built again")
	lockedOut   = rewrite.Refuse(probeFailed, "a probe ran into lock_timeout")
	unusualText = rewrite.Refuse(unusualSettings, "the session does not read SQL as UTF-8 with standard strings").
			WithHint("Set client_encoding to UTF8 and standard_conforming_strings on.")
	midTransaction = rewrite.Refuse(transactionState, "the transaction has failed, or holds work that a failed probe would undo").
			WithHint("Send BEGIN first, or a Sync before the query.")
)
