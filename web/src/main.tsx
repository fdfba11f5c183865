import "./styles/theme.css";
import "./styles/base.css";
import { render } from "preact";
import { mayBeConsole } from "./api";
import { Entrance } from "./console/entrance";
import { App } from "./shell/app";
import { startTheme } from "./theme";

startTheme();
render(mayBeConsole ? <Entrance /> : <App />, document.getElementById("app")!);
