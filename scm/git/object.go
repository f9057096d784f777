package git

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/tfbump/tfbump/scm/transport"
)

const (
	sha1Length   = 2 * sha1.Size
	sha256Length = 2 * sha256.Size

	// MaxFileSize is the size of the largest file that a [Tree] reads.
	MaxFileSize = 32 << 20
)

// ErrTooLarge means that a file is larger than [MaxFileSize].
var ErrTooLarge = fmt.Errorf("larger than the limit of %d MiB", MaxFileSize>>20)

var (
	errMissing = errors.New("the object is not in the cache")
	errDamaged = errors.New("the cached repository is damaged")
)

func isID(s string) bool {
	return (len(s) == sha1Length || len(s) == sha256Length) && strings.Trim(s, "0123456789abcdef") == ""
}

func checkIDs(ids ...string) error {
	for _, id := range ids {
		if !isID(id) {
			return fmt.Errorf("%q is not a full commit ID", id)
		}
	}
	return nil
}

type object struct {
	kind string
	size int64
	data []byte // nil past MaxFileSize
}

func (o object) header() []byte { return fmt.Appendf(nil, "%s %d\x00", o.kind, len(o.data)) }

// id names the object in the same format as like.
func (o object) id(like string) string {
	h := sha1.New()
	if len(like) == sha256Length {
		h = sha256.New()
	}
	h.Write(o.header())
	h.Write(o.data)
	return hex.EncodeToString(h.Sum(nil))
}

// object reads an object, fetching it as told if it is missing or damaged.
func (r *Repo) object(ctx context.Context, id string, filter Filter, depth int) (object, error) {
	if ctx.Err() != nil {
		return object{}, context.Cause(ctx)
	}
	o, err := r.local(id)
	// A damaged pack may hide an object, and then survive its second download.
	for attempt := 0; attempt < 2 && (errors.Is(err, errMissing) || errors.Is(err, errDamaged)); attempt++ {
		if attempt > 0 || errors.Is(err, errDamaged) {
			r.discard()
			_ = os.Remove(r.loosePath(id))
		}
		if err := r.download(ctx, filter, depth, []string{id}); err != nil {
			return o, err
		}
		o, err = r.local(id)
	}
	if errors.Is(err, errMissing) {
		err = fmt.Errorf("%w: the repository has no object %s", transport.ErrDenied, id)
	}
	return o, err
}

// local reads an object without the network.
func (r *Repo) local(id string) (object, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closed {
		return object{}, fs.ErrClosed
	}
	if r.reader == nil {
		if err := r.startReader(id); err != nil {
			return object{}, err
		}
	}
	o, err := r.reader.read(id)
	r.reader.idle.Reset(readerIdle)
	if errors.Is(err, errDamaged) || o.size > MaxFileSize {
		r.stopReader() // quicker than reading to the end of what it is sending
	}
	return o, err
}

// reader is a running cat-file, which notices new packs by itself.
type reader struct {
	cmd    *exec.Cmd
	in     io.Writer
	out    *bufio.Reader
	remove func()
	idle   *time.Timer
}

// readerIdle keeps a run with hundreds of upstreams open from having a process for each.
const readerIdle = 5 * time.Second

func (r *Repo) startReader(id string) error {
	env, remove, err := r.scratch(r.client.env, id, nil)
	if err != nil {
		return err
	}
	env["GIT_CONFIG_GLOBAL"], env["GIT_CONFIG_NOSYSTEM"] = os.DevNull, "1"
	cmd := command(context.Background(), env, "cat-file", "--batch")
	in, inErr := cmd.StdinPipe()
	out, outErr := cmd.StdoutPipe()
	if err = errors.Join(inErr, outErr); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		remove()
		return fmt.Errorf("cannot run git, which tfbump needs on PATH: %w", err)
	}
	r.reader = &reader{cmd: cmd, in: in, out: bufio.NewReaderSize(out, 32<<10), remove: remove}
	r.reader.idle = time.AfterFunc(readerIdle, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.stopReader()
	})
	return nil
}

func (r *Repo) stopReader() {
	if r.reader != nil {
		r.reader.idle.Stop()
		_ = r.reader.cmd.Process.Kill()
		_ = r.reader.cmd.Wait()
		r.reader.remove()
		r.reader = nil
	}
}

func (b *reader) read(id string) (o object, err error) {
	if _, err := io.WriteString(b.in, id+"\n"); err != nil {
		return o, errDamaged
	}
	line, err := b.out.ReadString('\n')
	fields := strings.Fields(line)
	if len(fields) == 2 && fields[1] == "missing" {
		return o, errMissing
	}
	if err != nil || len(fields) != 3 {
		return o, errDamaged
	}
	o.kind = fields[1]
	if o.size, err = strconv.ParseInt(fields[2], 10, 64); err != nil {
		return o, errDamaged
	}
	if o.size > MaxFileSize {
		return o, ErrTooLarge
	}
	data := make([]byte, o.size+1)
	_, err = io.ReadFull(b.out, data)
	if o.data = data[:o.size]; err != nil || o.id(id) != id {
		return object{}, errDamaged
	}
	return o, nil
}

func (r *Repo) loosePath(id string) string { return r.path("objects", id[:2], id[2:]) }

// A new writer takes a megabyte, and a commit has many small objects.
var packers = sync.Pool{New: func() any {
	z, _ := zlib.NewWriterLevel(nil, zlib.NoCompression) // The push compresses it.
	return z
}}

// write stores a loose object, in the same format as like.
func (r *Repo) write(kind string, data []byte, like string) (string, error) {
	o := object{kind: kind, data: data}
	var packed bytes.Buffer
	z := packers.Get().(*zlib.Writer)
	defer packers.Put(z)
	z.Reset(&packed)
	_, _ = z.Write(o.header())
	_, _ = z.Write(data)
	_ = z.Close()

	id := o.id(like)
	path := r.loosePath(id)
	if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.MkdirAll(r.path("tmp"), 0o700)); err != nil {
		return "", err
	}
	tmp, err := os.CreateTemp(r.path("tmp"), "")
	if err != nil {
		return "", err
	}
	_, err = tmp.Write(packed.Bytes())
	if err = errors.Join(err, tmp.Close()); err != nil {
		return "", err
	}
	return id, os.Rename(tmp.Name(), path)
}
