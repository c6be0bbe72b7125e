"""A linear-chain conditional random field over monophones."""
