package source

// ParseModule reads a module's source. It refuses one that could run a command
// or leave its package. Errors never show credentials.
func ParseModule(text string) (Addr, error) { panic("todo") }

// ParseProvider reads a provider's source or lock address. A lone name means hashicorp/NAME.
func ParseProvider(text string) (Addr, error) { panic("todo") }
