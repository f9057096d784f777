package git

import (
	"context"
	"path/filepath"
	"strconv"
	"strings"
)

// FirstParents lists up to limit commits of the work tree at top, from its HEAD
// back. Unlike [Repo.Log], it ends where a shallow clone does.
func (c *Client) FirstParents(ctx context.Context, top string, limit int) ([]string, error) {
	out, err := c.run(ctx, c.env, "", "--git-dir="+filepath.Join(top, ".git"), "--no-replace-objects",
		"rev-list", "--first-parent", "--max-count="+strconv.Itoa(limit), "HEAD", "--")
	return strings.Fields(out), err
}
