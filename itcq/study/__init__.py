"""What a study is made of. Users import these names from `itcq`."""
