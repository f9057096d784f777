package updater

// InShard reports whether a repository falls to the shard that the options name.
func (o RunOptions) InShard(repository string) bool {
	return o.Shards <= 1 || shardOf(repository, o.Shards) == o.Shard
}
