package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/slipway-k8s/slipway/upup"
)

func (a *app) toolboxDump() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "dump",
		Short:   "Print a cluster's cloud resources and instances",
		Example: `  slipway toolbox dump k8s.example.com -o json | jq -r '.instances[].privateAddresses[]'`,
	}
	format := outputFlag(cmd, formatYAML, formatJSON)
	withResources := cmd.Flags().Bool("cloud-resources", true, "include the list of resources")
	refusedFlag(cmd, "dir=", "redirect the output instead")
	refusedFlag(cmd, "k8s-resources", "use `kubectl cluster-info dump`")
	for _, name := range []string{"private-key=", "ssh-user=", "max-nodes=", "node-dump-timeout="} {
		ignoredFlag(cmd, name, "a dump uses no SSH")
	}
	return a.onCluster(cmd, func(ctx context.Context, client *upup.Client, name string) error {
		dump, err := client.Dump(ctx, name)
		if err != nil {
			return err
		}
		for _, warning := range dump.Warnings {
			a.warnf("%s", warning)
		}
		if !*withResources {
			dump.Resources = dump.Resources[:0]
		}
		return a.encode(*format, dump)
	})
}
