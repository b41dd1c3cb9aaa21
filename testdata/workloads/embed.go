// Package workloads embeds the SQL of the workloads that the demo, the tests and the benchmark run.
// Package internal/workload reads and loads them.
package workloads

import "embed"

// FS holds one folder for each workload, and random.sql, which their data.sql files include.
//
//go:embed random.sql */*.sql */peers/*.sql
var FS embed.FS
