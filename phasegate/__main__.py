from phasegate._entry import command_line

command_line()
