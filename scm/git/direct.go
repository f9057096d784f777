package git

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/tfbump/tfbump/scm/transport"
)

// For each command over HTTPS, git starts three processes, reads every trusted
// certificate, opens a connection and asks what the server can do. That costs
// far more than listing or fetching a module does. So we first send the one
// request of protocol version 2 ourselves, on the run's open connections. Only
// plain success counts: all else, such as a demand for credentials, a redirect
// or an older server, is left to git, which also words the errors.

// errNotDirect means that git must do it.
var errNotDirect = errors.New("the remote needs git itself")

// Git's packet lines start with their length, of which these two are marks.
const (
	flushPacket = "0000"
	delimPacket = "0001"
)

func packet(text string) string { return fmt.Sprintf("%04x%s\n", len(text)+5, text) }

// ask sends a command and has read take the reply.
func (c *Client) ask(ctx context.Context, r *route, command, options []string, read func(*packets) error) error {
	if c.opts.HTTP == nil || !isHTTP(r.url) || r.url.RawQuery != "" || c.settings().ownHTTP {
		return errNotDirect
	}
	to := r.url.JoinPath("git-upload-pack")
	to.User = nil
	if _, refused := c.indirect.Load(to.String()); refused {
		return errNotDirect
	}
	var body bytes.Buffer
	for _, section := range []struct {
		lines []string
		end   string
	}{{command, delimPacket}, {options, flushPacket}} {
		for _, line := range section.lines {
			body.WriteString(packet(line))
		}
		body.WriteString(section.end)
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, to.String(), &body)
	if err != nil {
		return errNotDirect
	}
	const result = "application/x-git-upload-pack-result"
	req.Header = http.Header{"Git-Protocol": {"version=2"}, "Content-Type": {"application/x-git-upload-pack-request"}, "Accept": {result}}
	if r.authorization != "" {
		req.Header.Set("Authorization", r.authorization)
	}
	resp, err := c.opts.HTTP.Do(req)
	if err == nil {
		defer resp.Body.Close()
		if err = errNotDirect; resp.StatusCode == http.StatusOK && resp.Header.Get("Content-Type") == result {
			err = read(&packets{in: bufio.NewReader(resp.Body)})
		}
	}
	_, spent := errors.AsType[*transport.QuotaError](err)
	switch {
	case err == nil, spent, errors.Is(err, errFetchTooLarge), errors.Is(err, errOutputTooLarge):
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	}
	c.indirect.Store(to.String(), true)
	return errNotDirect
}

// listDirect returns the refs under some prefixes as ls-remote --symref prints them.
func (c *Client) listDirect(ctx context.Context, r *route, prefixes []string) (string, error) {
	options := []string{"peel", "symrefs"}
	for _, prefix := range prefixes {
		options = append(options, "ref-prefix "+prefix)
	}
	var out strings.Builder
	err := c.ask(ctx, r, []string{"command=ls-refs"}, options, func(p *packets) error {
		for out.Len() < maxOutput {
			line, err := p.next()
			if errors.Is(err, io.EOF) {
				return nil
			}
			fields := strings.Fields(string(line))
			if len(fields) < 2 || !isID(fields[0]) {
				return errNotDirect
			}
			fmt.Fprintf(&out, "%s\t%s\n", fields[0], fields[1])
			for _, attribute := range fields[2:] {
				if target, ok := strings.CutPrefix(attribute, "symref-target:"); ok {
					fmt.Fprintf(&out, "ref: %s\t%s\n", target, fields[1])
				} else if id, ok := strings.CutPrefix(attribute, "peeled:"); ok {
					fmt.Fprintf(&out, "%s\t%s^{}\n", id, fields[1])
				}
			}
		}
		return errOutputTooLarge
	})
	return out.String(), err
}

// fetchDirect hands the pack to git, which checks and stores it in env's repository.
func (c *Client) fetchDirect(ctx context.Context, r *route, env environment, filter string, depth int, ids []string) error {
	command, options := []string{"command=fetch"}, []string{"ofs-delta", "no-progress"}
	if len(ids[0]) == sha256Length {
		command = append(command, "object-format=sha256")
	}
	if depth > 0 {
		options = append(options, "deepen "+strconv.Itoa(depth))
	}
	if filter != noFilter {
		options = append(options, "filter "+filter)
	}
	for _, id := range ids {
		options = append(options, "want "+id)
	}
	return c.ask(ctx, r, command, append(options, "done"), func(p *packets) error {
		// Only the commits at which history is cut come first, and we keep no record of those.
		for size := 0; size < maxOutput; {
			line, err := p.next()
			if err != nil {
				return err
			}
			if size += len(line) + len(delimPacket); string(bytes.TrimSpace(line)) == "packfile" {
				_, err := c.runOn(ctx, env, p, "index-pack", "--stdin", "-v", "--promisor")
				return err
			}
		}
		return errOutputTooLarge
	})
}

// packets reads a reply.
type packets struct {
	in   *bufio.Reader
	buf  bytes.Buffer
	rest []byte // of the pack, in buf
}

// next returns a packet, which is good until the next call. Only a flush gives
// io.EOF, so that a reply that is cut off never passes for a short one.
func (p *packets) next() ([]byte, error) {
	var head [4]byte
	_, readErr := io.ReadFull(p.in, head[:])
	size, err := strconv.ParseUint(string(head[:]), 16, 16)
	if cmp.Or(readErr, err) != nil {
		return nil, io.ErrUnexpectedEOF
	}
	if size == 0 {
		return nil, io.EOF
	}
	p.buf.Reset()
	if _, err := io.CopyN(&p.buf, p.in, max(int64(size)-int64(len(head)), 0)); err != nil {
		return nil, io.ErrUnexpectedEOF
	}
	return p.buf.Bytes(), nil
}

// Read reads the pack, which is band 1. The others have messages; after a fatal one the pack is incomplete.
func (p *packets) Read(into []byte) (int, error) {
	for len(p.rest) == 0 {
		data, err := p.next()
		if err != nil {
			return 0, err
		}
		if len(data) > 0 && data[0] == 1 {
			p.rest = data[1:]
		}
	}
	n := copy(into, p.rest)
	p.rest = p.rest[n:]
	return n, nil
}
