// Package output shows results: as a table for a terminal, as Markdown, or as
// JSON. Names, paths and messages come from other people's files and servers,
// so all of them pass through a page, which keeps them text.
package output

import (
	"encoding/json"
	"io"
	"os"

	"golang.org/x/term"
)

// Format is a value of --format.
type Format string

// The formats that every command with results has.
const (
	Table    Format = "table"
	JSON     Format = "json"
	Markdown Format = "markdown"
)

// Stream is a writer and what it can show.
type Stream struct {
	io.Writer
	Width int // columns; 0 if it is no terminal
	Color bool
}

// NewStream allows colour only on a terminal, and there only without NO_COLOR.
func NewStream(w io.Writer, getenv func(string) string) Stream {
	s := Stream{Writer: w}
	if file, ok := w.(*os.File); ok && getenv("TERM") != "dumb" {
		s.Width, _, _ = term.GetSize(int(file.Fd())) // It fails on what is no terminal.
		s.Color = s.Width > 0 && getenv("NO_COLOR") == ""
	}
	return s
}

// Color is an SGR parameter; the empty one leaves text as it is.
type Color string

// The colours.
const (
	Bold   Color = "1"
	Dim    Color = "2"
	Red    Color = "31"
	Green  Color = "32"
	Yellow Color = "33"
	Cyan   Color = "36"
)

// Paint colours text that is safe already, if the stream shows colour.
func (s Stream) Paint(color Color, text string) string {
	if !s.Color || color == "" || text == "" {
		return text
	}
	return "\x1b[" + string(color) + "m" + text + "\x1b[0m"
}

// WriteJSON writes one indented document, in which "~>" stays readable.
func WriteJSON[T any](w io.Writer, document T) error {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}
