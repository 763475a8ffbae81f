"""What loopdev knows of each language. `interface` has the two seams, and `registry` lists the languages."""
