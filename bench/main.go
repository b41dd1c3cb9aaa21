// Command bench measures Cuboid side by side with its alternatives and prints Markdown. Run it from this directory:
//
//	go run . measure      # trials on a workload: queries, builds, load and more, which --help lists
//	go run . small        # what serving costs on tiny tables
//	go run . tracking     # what a cube's triggers cost writers
//	go run . passthrough  # what relaying costs, against a direct connection and PgBouncer
//
// It is a module of its own so that DuckDB stays out of the product.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := rootCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "bench",
		Short:             "Measure Cuboid side by side with its alternatives",
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.AddCommand(measureCommand(), smallCommand(), trackingCommand(), passthroughCommand())
	return root
}
