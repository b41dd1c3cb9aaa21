package catalog

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// Pages returns how many a table has, or 0 unless the server can read a range of them alone.
func (s *Snapshot) Pages(ctx context.Context, table uint32) (int64, error) {
	const tidRangeScans = 140000
	if d := s.admin.Dialect; d.cluster || d.kernel < tidRangeScans || s.family.HasChildren(table) {
		return 0, nil
	}
	pages, err := collect(ctx, s.admin, pgx.RowTo[int64], `SELECT pg_relation_size(c.oid) / current_setting('block_size')::bigint
		FROM pg_class c JOIN pg_am m ON m.oid = relam WHERE c.oid = $1 AND amname = 'heap' AND has_table_privilege(c.oid, 'select')`, table)
	if len(pages) == 0 {
		return 0, err
	}
	return pages[0], err
}
