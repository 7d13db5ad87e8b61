# Removes the files of `make install`, and the caches that Python and Numba added to them.
file(STRINGS install_manifest.txt installed)
file(REMOVE ${installed})
file(REMOVE_RECURSE ${PACKAGES}/jamdetect ${PACKAGES}/gnuradio/jamdetect
    ${PACKAGES}/gnuradio_jamdetect-${VERSION}.dist-info ${EXAMPLES})
