package registryclient

import (
	"archive/tar"
	"archive/zip"
	"compress/bzip2"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/ulikunitz/xz"
)

// Limits on a module's archive.
const (
	maxArchive  = 256 << 20
	maxUnpacked = 1 << 30
	maxEntries  = 100_000 // files and folders
	maxName     = 1024
	maxIndex    = 32 << 20 // of any zip; it is held in memory
)

// archive returns a package's files. Whatever its format, a package is packed
// again as one zip of its regular files, and read from there: no name from an
// archive ever becomes a path on disk. With keep, the zip stays in the cache.
func (c *Client) archive(ctx context.Context, key string, keep bool, fill func(*packer) error) (fs.FS, error) {
	return c.archives.Do(ctx, key, func() (fs.FS, error) {
		kept := ""
		if keep && c.opts.Cache != nil {
			kept = c.opts.Cache.Path("packages", key)
			if files, err := c.openPacked(kept); err == nil {
				return files, nil
			}
		}
		file, err := c.tempFile()
		if err != nil {
			return nil, err
		}
		w := &packer{zip: zip.NewWriter(file), folders: map[string]bool{}}
		if err = fill(w); err == nil {
			err = errors.Join(w.zip.Close(), file.Close())
		}
		if err != nil {
			_ = discard(file) // err says what matters.
			return nil, err
		}
		if kept != "" && os.Rename(file.Name(), kept) == nil {
			return c.openPacked(kept)
		}
		defer c.onClose(func() error { return os.Remove(file.Name()) })
		return c.openPacked(file.Name())
	})
}

// openPacked reads every entry once, so that a damaged zip counts as missing.
func (c *Client) openPacked(name string) (fs.FS, error) {
	r, err := zip.OpenReader(name)
	if err != nil {
		return nil, err
	}
	if err := eachFile(&r.Reader, func(_ string, content io.Reader) error {
		_, err := io.Copy(io.Discard, content)
		return err
	}); err != nil {
		r.Close()
		return nil, err
	}
	// Of entries with one name, the last is what unpacking would leave.
	slices.Reverse(r.File)
	slices.SortStableFunc(r.File, func(a, b *zip.File) int { return strings.Compare(a.Name, b.Name) })
	r.File = slices.CompactFunc(r.File, func(a, b *zip.File) bool { return a.Name == b.Name })
	c.onClose(r.Close)
	return &r.Reader, nil
}

func eachFile(r *zip.Reader, visit func(name string, content io.Reader) error) error {
	for _, f := range r.File {
		if !f.Mode().IsRegular() {
			continue
		}
		content, err := f.Open()
		if err != nil {
			return err
		}
		err = visit(f.Name, content)
		content.Close()
		if err != nil {
			return err
		}
	}
	return nil
}

// packer collects an archive's files.
type packer struct {
	zip     *zip.Writer
	files   int
	folders map[string]bool
}

func (p *packer) add(name string, content io.Reader) error {
	clean, err := entryPath(name)
	if err != nil {
		return err
	}
	// A path implies its folders, and reading the zip lists each of them.
	for dir := path.Dir(clean); dir != "." && !p.folders[dir]; dir = path.Dir(dir) {
		p.folders[dir] = true
	}
	if p.files++; p.files+len(p.folders) > maxEntries {
		return denied("the archive has more files and folders than the limit of %d", maxEntries)
	}
	w, err := p.zip.CreateHeader(&zip.FileHeader{Name: clean})
	if err != nil {
		return err
	}
	_, err = io.Copy(w, content)
	return err
}

func errUnpacked(limit uint64) error {
	return denied("the archive unpacks to more than the limit of %d MiB", limit>>20)
}

// entryPath is where unpacking would put an entry.
func entryPath(name string) (string, error) {
	if len(name) > maxName {
		return "", denied("the archive has a path longer than the limit of %d bytes", maxName)
	}
	clean := path.Clean(strings.TrimLeft(strings.ReplaceAll(name, `\`, "/"), "/"))
	if clean == "." || clean == ".." || strings.HasPrefix(clean, "../") {
		return "", denied("the archive's entry %q lies outside its folder", name)
	}
	return clean, nil
}

// unpack reads an archive in one of source.Addr's formats.
func (c *Client) unpack(w *packer, format string, body io.Reader) (err error) {
	switch format {
	case "zip":
		return c.withZip(body, maxUnpacked, func(r *zip.Reader) error { return eachFile(r, w.add) })
	case "tar.gz":
		body, err = gzip.NewReader(body)
	case "tar.bz2":
		body = bzip2.NewReader(body)
	case "tar.xz":
		body, err = xz.NewReader(body)
	}
	if err != nil {
		return err
	}
	// This also bounds the entries that are passed over.
	limited := &io.LimitedReader{R: body, N: maxUnpacked}
	for r, room := tar.NewReader(limited), int64(maxUnpacked); err == nil; {
		var header *tar.Header
		if header, err = r.Next(); err != nil {
			break
		}
		// A sparse file is larger than the bytes that it takes.
		if room -= max(header.Size, 0); room < 0 {
			return errUnpacked(maxUnpacked)
		}
		if header.Typeflag == tar.TypeReg {
			err = w.add(header.Name, r)
		}
	}
	if errors.Is(err, io.EOF) {
		_, err = io.Copy(io.Discard, limited) // The checksum comes last.
	}
	if limited.N == 0 {
		return errUnpacked(maxUnpacked)
	}
	return err
}

// withZip spools a zip to disk, since its index is at its end, and refuses one
// that unpacks to more than limit.
func (c *Client) withZip(body io.Reader, limit uint64, use func(*zip.Reader) error) error {
	file, err := c.tempFile()
	if err != nil {
		return err
	}
	defer func() { _ = discard(file) }()
	size, err := io.Copy(file, body)
	if err != nil {
		return err
	}
	spool := &rationed{file, maxIndex}
	r, err := zip.NewReader(spool, size)
	if err != nil {
		return err
	}
	spool.room = math.MaxInt64
	// Reading an entry fails if it is longer than it says.
	room := limit
	for _, f := range r.File {
		if f.UncompressedSize64 > room {
			return errUnpacked(limit)
		}
		room -= f.UncompressedSize64
	}
	return use(r)
}

// rationed lets only so many bytes be read while a zip's index is.
type rationed struct {
	file *os.File
	room int64
}

func (r *rationed) ReadAt(p []byte, offset int64) (int, error) {
	if r.room -= int64(len(p)); r.room < 0 {
		return 0, denied("the zip's list of files is larger than the limit of %d MiB", maxIndex>>20)
	}
	return r.file.ReadAt(p, offset)
}
