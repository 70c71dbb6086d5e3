"""The .fis files of MATLAB and Octave."""
