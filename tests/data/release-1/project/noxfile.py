import wheelyard

wheelyard.register()
