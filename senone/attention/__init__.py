"""The attention-based recurrent sequence generator of Chorowski and others (2015)."""
