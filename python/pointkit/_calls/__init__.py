"""The way from a public function to the C++ core, which is the same for every operator."""
