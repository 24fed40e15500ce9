//! Every file beside this one is a module of scenarios. One binary links far faster than many.

automod::dir!("tests/scenarios");
